#include "system/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define VARIABLE "ONLINETRACE_RECORDER"

struct settings settings;

static bool is_capacity(long count) { return count >= 2 && count <= 1L << 30 && !(count & (count - 1)); }

/* onlinetrace-run adds these. The owner is the one process that may be traced, or 0 for any, and has a fixed width. */
#define RANK ";rank="
#define LAUNCHED ";launched="
#define OWNER ";owner="

static long number_after(const char *text, const char *name) {
    const char *field = strstr(text, name);
    return field ? atol(field + strlen(name)) : 0;
}

bool read_settings(void) {
    const char *text = getenv(VARIABLE) ?: "";
    long owner = number_after(text, OWNER);
    if (owner && owner != getpid()) return false;
    int fields = sscanf(text, "socket=%106[^;];events=%ld;bursts=%ld;min_burst=%ld;sampling=%ld;pcontrol=%ld;cuda=%ld;size=%ld;counters=%159[^;]",
                        settings.socket, &settings.events, &settings.bursts, &settings.min_burst, &settings.sampling,
                        &settings.pcontrol, &settings.cuda, &settings.size, settings.counters);
    settings.rank = number_after(text, RANK);
    settings.launched = number_after(text, LAUNCHED);
    settings.agent = number_after(text, ";agent=");
    return fields >= 4 && is_capacity(settings.events) && is_capacity(settings.bursts);
}

/* Changed in place: setenv is not safe once MPI has started its threads. */
void withhold_settings(bool may_start_again) {
    char *text = getenv(VARIABLE), *owner = text && may_start_again ? strstr(text, OWNER) : NULL;
    if (text && !owner) *text = '\0';
    if (!owner) return;
    long pid = getpid();
    for (char *digit = strchr(owner, '\0'); *--digit != '='; pid /= 10) *digit = '0' + pid % 10;
}

bool is_a_worker(void) {
    char parents_program[32];
    struct stat our_file, parents_file;
    snprintf(parents_program, sizeof parents_program, "/proc/%d/exe", getppid());
    return settings.launched && settings.launched != getpid() && !stat("/proc/self/exe", &our_file) &&
           !stat(parents_program, &parents_file) && our_file.st_dev == parents_file.st_dev && our_file.st_ino == parents_file.st_ino;
}
