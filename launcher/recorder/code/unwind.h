/* One step up the stack in a few loads. A full unwind costs microseconds, so each return address's
   call frame information is read once and kept as a rule. */
#pragma once

#include "system/objects.h"

/* The registers as they will be on return to `pc`. */
struct frame {
    word pc, sp, fp;
};

struct rule {
    enum { FROM_SP, FROM_FP, STORED_AT_FP } base; /* where the frame's canonical address comes from */
    enum { FP_UNCHANGED, FP_IN_FRAME, FP_AT_FP } fp;
    int32_t offset, pc_at, fp_at;
};

/* The rule for the frame that returns to `pc`, and the size in `bytes` of its function. False if that function has no
   call frame information, has no caller, or needs more than a rule can say. */
bool find_rule(const struct object *, word pc, struct rule *, size_t *bytes);

/* Without the signature that aarch64 may keep in the upper bits. */
HOT word code_address(word pc) {
#ifdef __aarch64__
    pc &= ((word)1 << 48) - 1;
#endif
    return pc;
}

/* Where on the stack a step has read the frame's top, the return address and the frame pointer; NULL for what it did
   not read. `fp` is kept from earlier steps until a frame saves the frame pointer again. */
struct reads {
    const word *top, *pc, *fp;
};

/* NULL unless the word lies in the stack, at or above the frame. */
HOT const word *in_stack(word address, const struct frame *frame, word stack_end) {
    return address >= frame->sp && address < stack_end && !(address % sizeof(word)) ? (const word *)address : NULL;
}

/* Leaves `pc` 0 if the rule leads out of the stack, as it does where a program has changed stacks unannounced. */
HOT void step(struct frame *frame, const struct rule *rule, word stack_end, struct reads *reads) {
    word top = (rule->base == FROM_SP ? frame->sp : frame->fp) + rule->offset;
    frame->pc = 0;
    reads->top = reads->pc = NULL;
    if (rule->base == STORED_AT_FP) {
        if (unlikely(!(reads->top = in_stack(top, frame, stack_end)))) return;
        top = *reads->top;
    }
    const word *pc = in_stack(top + rule->pc_at, frame, stack_end);
    if (unlikely(!pc)) return;
    if (rule->fp != FP_UNCHANGED) {
        if (unlikely(!(reads->fp = in_stack(rule->fp == FP_AT_FP ? frame->fp : top + rule->fp_at, frame, stack_end)))) return;
        frame->fp = *reads->fp;
    }
    frame->pc = code_address(*(reads->pc = pc));
    frame->sp = top;
}
