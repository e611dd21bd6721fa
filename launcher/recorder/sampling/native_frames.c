#include "sampling/native_frames.h"

#include "process/memory.h"
#include "system/clock.h"
#include "system/readable.h"

enum { KNOWN_BITS = 11, GAPS = 16, FURTHEST_SEARCH = 64 << 10 /* bytes of stack */, MOST_TRIALS = 16 };

/* Asking the kernel about an address can take a millisecond. So its word that no library is there holds for a second. */
static const struct code_file *find_library(word address) {
    static struct gap { word bounds[2]; int64_t until; } gaps[GAPS];
    static unsigned oldest;
    int64_t now = ticks();
    for (const struct gap *gap = gaps; gap < gaps + GAPS; gap++)
        if (gap->bounds[0] <= address && address < gap->bounds[1] && now < gap->until) return NULL;
    struct gap gap = {.until = now + header->ticks_per_second};
    const struct code_file *file = library_at(address, gap.bounds);
    if (!file && gap.bounds[1] > gap.bounds[0] + 1) gaps[oldest++ % GAPS] = gap;
    return file;
}

static void describe(struct native_frame *frame, word address) {
    static struct known {
        word address;
        struct origin origin;
        bool is_described;
        struct frame_description description;
    } table[1 << KNOWN_BITS];
    struct known *known = &table[slot_of(address, KNOWN_BITS)];
    if (known->address != address || !known->origin.file || !is_current(known->origin)) {
        const struct code_file *file = find_library(address);
        known->address = address;
        known->origin = origin_in(file);
        known->is_described = file && describe_frame(&file->object, address, &known->description);
    }
    frame->address = address;
    frame->file = known->origin.file;
    frame->description = known->is_described ? &known->description : NULL;
    frame->function = known->is_described ? known->description.function : 0;
    frame->is_outermost = known->is_described && known->description.row.saved[SAVED_PC].how == UNDEFINED;
}

void first_frame(const ucontext_t *context, struct native_frame *frame) {
    take_registers(context, &frame->registers);
    describe(frame, frame->registers.pc);
    frame->is_innermost = true;
}

static bool step_by_table(struct native_frame *frame) {
    const struct frame_description *callee = frame->description;
    if (!callee || frame->is_outermost || !step_out(&frame->registers, callee)) return false;
    describe(frame, frame->registers.pc - !callee->is_signal);
    frame->is_innermost = false;
    return frame->file;
}

/* Takes the word at `slot` for a return address. If its callers lead to the thread's start, `entry` is the frame by
   which they entered its library. */
static bool leads_to_start(word slot, struct native_frame *entry) {
    static struct native_frame trial;
    const struct code_file *library = entry->file;
    trial = *entry;
    trial.registers.values[SP] = slot + sizeof(word);
    describe(&trial, (trial.registers.pc = load_word(slot)) - 1);
    for (int steps = 0, is_inside = true; steps < DEEPEST_SAMPLE && !trial.is_outermost; steps++) {
        if ((is_inside = is_inside && trial.file == library)) *entry = trial;
        if (!step_by_table(&trial)) return false;
    }
    return trial.is_outermost;
}

/* Assembly code, such as OpenBLAS's for AVX2, may move the stack pointer without saying so. Its return address is then
   searched for. One that an earlier call has left behind can lead to the start too, through other functions of the same
   library. So those are left out, and the stack goes on where the library was entered. */
static bool search_for_caller(struct native_frame *frame, const struct native_frame *innermost) {
    const struct code_file *library = innermost->file;
    word sp = innermost->registers.values[SP];
    for (word slot = sp, trials = 0; slot < sp + FURTHEST_SEARCH && trials < MOST_TRIALS && is_readable(slot, sizeof slot); slot += sizeof slot)
        if (load_word(slot) - library->start < library->size) {
            trials++;
            *frame = *innermost;
            if (!leads_to_start(slot, frame)) continue;
            describe(frame, frame->address); /* the trial may have taken its place in the table */
            frame->is_innermost = false;
            return true;
        }
    *frame = *innermost;
    return false;
}

bool next_frame(struct native_frame *frame) {
    static struct native_frame innermost;
    if (!frame->is_innermost || !frame->file || frame->is_outermost) return step_by_table(frame);
    innermost = *frame;
    return step_by_table(frame) || search_for_caller(frame, &innermost);
}
