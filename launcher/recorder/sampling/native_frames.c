#include "sampling/native_frames.h"

#include "process/memory.h"
#include "system/clock.h"

enum { KNOWN_BITS = 11, GAPS = 16 };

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
}

bool next_frame(struct native_frame *frame) {
    const struct frame_description *callee = frame->description;
    if (!callee || frame->is_outermost || !step_out(&frame->registers, callee)) return false;
    describe(frame, frame->registers.pc - !callee->is_signal);
    return frame->file;
}
