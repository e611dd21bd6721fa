#include "settings.h"

#include <stdio.h>
#include <stdlib.h>

#define VARIABLE "ONLINETRACE_RECORDER"

struct settings settings;

static bool is_capacity(long count) { return count >= 2 && count <= 1L << 30 && !(count & (count - 1)); }

bool read_settings(void) {
    const char *text = getenv(VARIABLE) ?: "";
    int fields = sscanf(text, "socket=%106[^;];events=%ld;bursts=%ld;min_burst=%ld;sampling=%ld;pcontrol=%ld;cuda=%ld;size=%ld;counters=%159[^;]",
                        settings.socket, &settings.events, &settings.bursts, &settings.min_burst, &settings.sampling,
                        &settings.pcontrol, &settings.cuda, &settings.size, settings.counters);
    const char *rank = strstr(text, ";rank=");
    if (rank) settings.rank = atol(rank + strlen(";rank="));
    return fields >= 4 && is_capacity(settings.events) && is_capacity(settings.bursts);
}

/* Blanked in place: unsetenv is not safe once MPI has started its threads. */
void withhold_settings(void) {
    char *text = getenv(VARIABLE);
    if (text) *text = '\0';
}
