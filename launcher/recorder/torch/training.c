#include "torch/training.h"

#include "core/sites.h"
#include "lifecycle/alone.h"
#include "lifecycle/lifecycle.h"
#include "marks/marks.h"
#include "process/memory.h"
#include "process/state.h"
#include "python/python.h"
#include "torch/torch_symbols.h"

unsigned backward_passes;

bool follow_training(int rank, int size) {
    static bool followed;
    if (likely(followed && recording_calls)) return true;
    if (!recording_calls && is_wanted()) start_training(rank, size);
    if (!recording_calls || !is_main_thread) return recording_calls;
    KEEP_ERRNO;
    followed = is_training = true;
    if (lacks_torch_symbols()) note(NOTE_UNKNOWN_TORCH);
    follow_python_callers();
    return true;
}

#ifdef __x86_64__

/* The object that Python holds for a range has its RecordFunction within so many bytes of its start. */
enum { DEEPEST_RANGE = 64, RANGE_HEAD = 64 };

enum { INPUT, FORWARD, OPTIMISER, BACKWARD };

static const struct phase {
    const char *range, *mark;
    int call;
} phases[] = {
    [INPUT] = {"enumerate(DataLoader)#", "step: input", CALL_torch_input},
    [FORWARD] = {"DistributedDataParallel.forward", "step: forward", CALL_torch_forward},
    [OPTIMISER] = {"Optimizer.step#", "step: optimiser", CALL_torch_optimiser},
    [BACKWARD] = {NULL, "step: backward", CALL_torch_backward},
};

/* The main thread's open ranges; and the scopes of the marks of the optimiser and of any other open phase, or 0. */
static int range_count;
static word ranges[DEEPEST_RANGE], in_optimiser, in_other_phase;

/* An optimiser may run the forward and backward passes itself, through a closure, and its own mark is interrupted for
   those. Any other phase includes the phases within it, as when a checkpoint computes its forward pass again. */
static void begin_phase(word scope, int phase) {
    if (in_other_phase || (in_optimiser && phase == OPTIMISER)) return;
    if (in_optimiser) interrupt_mark(in_optimiser);
    *(phase == OPTIMISER ? &in_optimiser : &in_other_phase) = scope;
    backward_passes += phase == BACKWARD;
    record_alone(phases[phase].call, (struct frame){.pc = FROM_PYTHON});
    begin_mark(scope, phases[phase].mark);
}

static void end_range(const word *scope) {
    if (!*scope) return;
    end_mark(*scope);
    if (*scope != in_optimiser && *scope != in_other_phase) return;
    *(*scope == in_optimiser ? &in_optimiser : &in_other_phase) = 0;
    record_alone(CALL_torch_phase_end, (struct frame){.pc = FROM_PYTHON});
    if (in_optimiser) begin_mark(in_optimiser, phases[OPTIMISER].mark);
}

EXPORT word on_backward(word a, word b, word c, word d, word e, word f, word g, word h) __asm__(TORCH_BACKWARD);
word on_backward(word a, word b, word c, word d, word e, word f, word g, word h) {
    __attribute__((cleanup(end_range))) word scope = 0;
    if (follow_training(0, 0) && is_main_thread) begin_phase(scope = (word)&scope, BACKWARD);
    return TORCH(TORCH_BACKWARD)(a, b, c, d, e, f, g, h);
}

EXPORT word *on_range(word *made, const char *const *name, word arguments) __asm__(TORCH_BEGIN_RANGE);
word *on_range(word *made, const char *const *name, word arguments) {
    TORCH(TORCH_BEGIN_RANGE)((word)made, name, arguments);
    if (!follow_training(0, 0) || !is_main_thread || range_count == DEEPEST_RANGE) return made;
    int phase = 0;
    while (phase < BACKWARD && !starts_with(*name, phases[phase].range)) phase++;
    ranges[range_count++] = *made;
    if (phase < BACKWARD) begin_phase(*made, phase);
    /* The profiler gives each of its steps a name of its own. */
    else if (!starts_with(*name, "ProfilerStep#")) begin_mark(*made, *name);
    return made;
}

/* Most calls are for ranges that we never saw begin. */
EXPORT void on_range_end(word record) __asm__(TORCH_END_RANGE);
void on_range_end(word record) {
    for (int at = is_main_thread && recording_calls ? range_count : 0; at--;)
        if (record - ranges[at] < RANGE_HEAD) {
            end_range(&ranges[at]);
            memmove(&ranges[at], &ranges[at + 1], (--range_count - at) * sizeof *ranges);
            break;
        }
    TORCH(TORCH_END_RANGE)(record);
}

#endif
