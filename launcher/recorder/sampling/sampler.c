#include "sampling/sampler.h"

#include <pthread.h>
#include <sys/mman.h>

#include "process/agent.h"
#include "process/memory.h"
#include "process/state.h"
#include "python/python_frames.h"
#include "sampling/codes.h"
#include "sampling/samples.h"
#include "sampling/threads.h"
#include "system/objects.h"
#include "system/settings.h"

static struct descriptor memory_file;

static bool create_sample_memory(void) {
    if (!(sample_memory = map_shared(&memory_file, sizeof *sample_memory))) return false;
    clear_codes();
    return true;
}

/* These two sanitizers stand in for the C library's functions, and cannot bear being called from an unknown handler. */
static bool forbids_signals(void) { return first_symbol("__tsan_init") || first_symbol("__msan_init"); }

bool prepare_sampler(void) {
    bool lacks_python = first_symbol("Py_GetVersion") && !learn_frames();
    bool takes_stacks = !forbids_signals() && (sample_memory || create_sample_memory());
    header->python = cpython;
    if (!settings.sampling) return takes_stacks;
    reset_sampling_rate();
    if (lacks_python) note(NOTE_NO_PYTHON_SAMPLES);
    if (!takes_stacks || !sample_threads()) note(NOTE_NO_SAMPLING);
    return takes_stacks;
}

void start_sampler(void) {
    if (recording && sample_memory) tell_agent("S", number_of(&memory_file));
}

/* A child has none of the timers. It may yet be the rank, and then gets memory of its own. */
static void stand_down(void) {
    KEEP_ERRNO;
    forget_threads();
    forget_timers();
    close_descriptor(&memory_file);
    if (sample_memory) munmap(sample_memory, sizeof *sample_memory);
    sample_memory = NULL;
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, stand_down); }
