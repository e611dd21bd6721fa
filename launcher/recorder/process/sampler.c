#include "process/sampler.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "process/agent.h"
#include "process/memory.h"
#include "process/state.h"
#include "system/objects.h"
#include "system/settings.h"

struct descriptor sampler;

bool open_sampler(bool wakes_us) {
    /* PERF_SAMPLE_PERIOD only pads a sample to 32 bytes: it goes on saying 1 s after the agent has set a rate. */
    struct perf_event_attr attributes = {
        .size = sizeof attributes, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000000, .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
        .disabled = 1, .exclude_kernel = 1, .exclude_hv = 1, .use_clockid = 1, .clockid = CLOCK_MONOTONIC_RAW,
        .wakeup_events = wakes_us};
    bool opened = keep_descriptor(&sampler, syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC), true);
    if (!opened) note(NOTE_NO_SAMPLING);
    return opened;
}

static bool is_python(void) { return first_symbol("PyInit_MPI") || (is_training && first_symbol("Py_AddPendingCall")); }

void prepare_sampler(void) {
    if (settings.sampling) open_sampler(is_python());
}

void start_sampler(void) {
    int number = number_of(&sampler);
    if (number >= 0 && !(recording && tell_agent("S", number) && is_python())) close_descriptor(&sampler);
}
