/* What `onlinetrace doctor` asks, in a process of its own, so that the recorder's own code gives the answers. */
#include <stdio.h>
#include <unistd.h>

#include "mpi/abi.h"
#include "process/memory.h"
#include "process/meter.h"
#include "python/python.h"
#include "sampling/interrupts.h"
#include "sampling/samples.h"
#include "system/objects.h"
#include "system/settings.h"

/* Prints a line for each finding: whether the MPI that has been loaded is known and what it calls itself,
   whether calls from Python get no lines, whether the kernel refuses samples, and each of the `counters` that counts. */
EXPORT void onlinetrace_foretell(const char *counters) {
    static struct header unshared;
    header = &unshared;
    bool known = recognise_mpi(header->library, sizeof header->library);
    printf("\n%s %s\n", known ? "known" : "unknown", header->library);
    struct object mpi4py;
    if (object_at((word)first_symbol("PyInit_MPI"), &mpi4py)) follow_python(&mpi4py);
    if (header->notes & NOTE_NO_PYTHON_LINES) puts("no-python-lines");
    struct tick_timer timer = {0};
    if (!catch_samples(take_sample) || !start_ticks(&timer, getpid(), 0)) puts("no-sampling");
    stop_ticks(&timer);
    snprintf(settings.counters, sizeof settings.counters, "%s", counters);
    choose_counters();
    for (size_t i = 0; i < LENGTH(header->counters) && *header->counters[i]; i++)
        printf("counts %s\n", header->counters[i]);
    fflush(stdout);
}
