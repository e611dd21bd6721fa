#include "sampling/stacks.h"

#include "python/python_frames.h"
#include "sampling/codes.h"
#include "sampling/native_frames.h"
#include "system/clock.h"
#include "system/readable.h"

/* Frames that are looked at. Those of direct recursion take no room in a sample. */
enum { MOST_STEPS = 4 * DEEPEST_SAMPLE };

struct walk {
    struct sample sample;
    struct sampled_frame latest, *frames; /* a ring of FRAME_CAPACITY, of which a walk fills at most DEEPEST_SAMPLE */
    bool has_all_lines;
    bool skips_recorder; /* at the top of the stack */
    bool skips_handlers; /* of signals, so that the stack begins where the signal came */
    word python_frame; /* the next that is to be added */
    int steps;
};

static bool has_room(struct walk *walk) { return walk->sample.depth < DEEPEST_SAMPLE && walk->steps++ < MOST_STEPS; }

static void add_frame(struct walk *walk, unsigned code, uint32_t offset) {
    struct sample *sample = &walk->sample;
    if (sample->depth && walk->latest.code == code && walk->latest.offset == offset) return;
    walk->latest = walk->frames[(sample->first + sample->depth++) % FRAME_CAPACITY] = (struct sampled_frame){code, offset};
    sample->stack = mix(mix(sample->stack, sample_memory->codes[code].key), offset);
}

/* Adds the frames that one call of the interpreter runs. Lines take time to find, so only the innermost frame gets one,
   and the innermost of the application's. */
static void add_python_frames(struct walk *walk) {
    const struct code *codes = sample_memory->codes;
    for (bool is_last = false; walk->python_frame && !is_last && has_room(walk);) {
        word frame = walk->python_frame;
        unsigned code = code_of_python(code_of(frame)), chosen = walk->sample.python;
        bool needs_line = code && (walk->has_all_lines || !chosen || (codes[code].own && !codes[chosen].own));
        if (needs_line) walk->sample.python = code;
        if (code) add_frame(walk, code, needs_line ? line_of(frame) : 0);
        is_last = is_entry_frame(frame);
        walk->python_frame = calling_frame(frame);
    }
}

static bool holds(const struct code_file *file, word address) { return file && address - file->start < file->size; }

/* Returns whether it has reached the thread's start. The interpreter's own frames give way to Python's. */
static bool add_stack(struct walk *walk, const ucontext_t *context) {
    struct native_frame frame;
    bool is_in_python = (walk->python_frame = current_frame()), goes_on = true;
    for (first_frame(context, &frame); goes_on && has_room(walk); goes_on = next_frame(&frame)) {
        if ((walk->skips_recorder = walk->skips_recorder && holds(frame.file, (word)record_sample))) continue;
        if (walk->skips_handlers && frame.description && frame.description->is_signal)
            walk->sample.depth = walk->sample.stack = 0;
        else if (!is_in_python || !holds(frame.file, cpython.interpreter))
            add_frame(walk, frame.file ? code_of_file(frame.file) : 0, frame.file ? frame.address - frame.file->object.base : 0);
        else if (frame.function == cpython.interpreter)
            add_python_frames(walk);
    }
    while (walk->python_frame && has_room(walk)) add_python_frames(walk);
    return is_in_python ? !walk->python_frame : !goes_on && frame.is_outermost;
}

void record_sample(const ucontext_t *context, struct sample sample) {
    struct walk walk = {.sample = sample, .frames = sample_memory->frames};
    walk.sample.time = ticks();
    walk.sample.first = sample_memory->frame_head;
    forget_readable();
    if (context) walk.sample.registers = hash_registers(context);
    if (context && add_stack(&walk, context)) walk.sample.flags |= TAKEN_WHOLE;
    int64_t head = sample_memory->sample_head;
    sample_memory->samples[head % SAMPLE_CAPACITY] = walk.sample;
    PUBLISH(sample_memory->frame_head, walk.sample.first + walk.sample.depth);
    PUBLISH(sample_memory->sample_head, head + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

/* A handler of a fault may end the process in its own way. The stack is then the same again, and the fault stands. */
void record_last_words(const ucontext_t *context, unsigned flags, int signal, unsigned how) {
    struct last_words *words = &sample_memory->last_words;
    if (words->how & ENDED_FOR_CERTAIN) return;
    struct walk walk = {.sample = {.time = ticks(), .flags = flags}, .frames = words->frames,
                        .has_all_lines = true, .skips_recorder = !signal, .skips_handlers = words->signal};
    forget_readable();
    if (context && add_stack(&walk, context)) walk.sample.flags |= TAKEN_WHOLE;
    if (!words->signal || words->sample.stack != walk.sample.stack) words->sample = walk.sample, words->signal = signal, words->how = 0;
    PUBLISH(words->how, words->how | how);
}
