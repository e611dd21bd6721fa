/* When memory runs short, our other processes leave, or the kernel ends them first. The supervisor is tiny and stays.
 * It notes in the run folder that they went, and which rank the kernel killed after them; see store/memory_note.py. */
#include "run.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_RANKS 4096
#define LOOK_AT_ALL 2  /* seconds; in between, only the largest rank is looked at, which is the kernel's choice too */
#define KILL_TAKES 30  /* seconds at most; an older kill was of another job's process */

static struct rank {
    int number;
    pid_t pid; /* 0 once it has ended */
    long pages;
} ranks[MOST_RANKS];
static int rank_count;
static char note[PATH_MAX];
static double run_began; /* by `seconds_now` */
static long kills_explained = -1;
static bool is_watching;

/* On this host, for lack of memory. */
static long count_kills(void) {
    static char text[16384];
    int fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC);
    size_t length = 0;
    for (ssize_t got; (got = read(fd, text + length, sizeof text - 1 - length)) > 0;) length += (size_t)got;
    close(fd);
    text[length] = '\0';
    const char *field = strstr(text, "\noom_kill ");
    return field ? atol(field + strlen("\noom_kill ")) : 0;
}

static void write_note(int rank) {
    int fd = open(note, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    dprintf(fd, "%.3f %d\n", seconds_now() - run_began, rank);
    close(fd);
}

static const char *host_name(void) {
    static char name[256];
    gethostname(name, sizeof name - 1);
    return name;
}

static void begin_watching(void) {
    if (is_watching) return;
    is_watching = true;
    write_note(-1);
    say_if_heard("memory is nearly full on %s, so tracing stops there and leaves its own to the job.", host_name());
}

bool note_our_kill(void) {
    if (kills_explained < 0 || count_kills() <= kills_explained) return false;
    kills_explained++;
    begin_watching();
    return true;
}

void hear_of_memory(const char *message) {
    char *path;
    if (*message == 'F') run_began = seconds_now() - strtod(message + 1, &path), snprintf(note, sizeof note, "%s", path);
    if (*message == 'L') begin_watching();
    if (*message == 'K') note_our_kill();
    struct rank rank = {0};
    if (rank_count < MOST_RANKS && sscanf(message, "R%d %d", &rank.number, &rank.pid) == 2) ranks[rank_count++] = rank;
    if (kills_explained < 0) kills_explained = count_kills();
}

/* A process that is ending has no pages. */
static bool still_runs(struct rank *rank) {
    char text[128];
    long pages = 0;
    read_proc(rank->pid, "statm", text, sizeof text);
    if (sscanf(text, "%*d %ld", &pages) == 1 && pages) rank->pages = pages;
    else rank->pid = 0;
    return rank->pid;
}

static void forget_old_kills(double now) {
    static double counted_at;
    static long counted;
    if (now - counted_at < KILL_TAKES) return;
    if (counted > kills_explained && kills_explained >= 0) kills_explained = counted;
    counted = count_kills(), counted_at = now;
}

bool watch_memory(void) {
    static struct rank *largest;
    static double looked_at;
    double now = seconds_now();
    forget_old_kills(now);
    if (!is_watching || (largest && now - looked_at < LOOK_AT_ALL && parent_of(largest->pid) >= 0)) return is_watching;
    struct rank *ended = largest = NULL;
    for (struct rank *rank = ranks; rank < ranks + rank_count; rank++) {
        if (!rank->pid) continue;
        struct rank **choice = still_runs(rank) ? &largest : &ended;
        if (!*choice || rank->pages > (*choice)->pages) *choice = rank;
    }
    looked_at = now;
    if (!ended || count_kills() <= kills_explained) return is_watching = largest;
    write_note(ended->number);
    say_if_heard("Rank %d ran out of memory on %s, and the kernel killed it.", ended->number, host_name());
    return is_watching = false;
}
