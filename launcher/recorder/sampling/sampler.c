#include "process/sampler.h"

#include "process/agent.h"
#include "process/memory.h"
#include "process/state.h"
#include "python/python_frames.h"
#include "sampling/codes.h"
#include "sampling/samples.h"
#include "sampling/threads.h"
#include "system/objects.h"
#include "system/settings.h"

struct descriptor sampler;

static bool create_sample_memory(void) {
    if (!(sample_memory = map_shared(&sampler, sizeof *sample_memory))) return false;
    sample_memory->code_count = 1;
    return true;
}

/* These two sanitizers stand in for the C library's functions, and cannot bear being called from an unknown handler. */
static bool forbids_signals(void) { return first_symbol("__tsan_init") || first_symbol("__msan_init"); }

void prepare_sampler(void) {
    if (!settings.sampling) return;
    reset_sampling_rate();
    if (first_symbol("Py_GetVersion") && !learn_frames()) note(NOTE_NO_PYTHON_SAMPLES);
    if (forbids_signals() || (!sample_memory && !create_sample_memory()) || !sample_threads()) note(NOTE_NO_SAMPLING);
}

void start_sampler(void) {
    if (recording && sample_memory) tell_agent("S", number_of(&sampler));
}
