/* One step up the stack in a few loads. A full unwind costs microseconds, so each return address's
   call frame information is read once and kept as a rule. */
#pragma once

#include "base.h"

/* The registers as they will be on return to `pc`. */
struct frame {
    word pc, sp, fp;
};

struct rule {
    enum { FROM_SP, FROM_FP, STORED_AT_FP } base; /* where the frame's canonical address comes from */
    enum { FP_UNCHANGED, FP_IN_FRAME, FP_AT_FP } fp;
    int32_t offset, pc_at, fp_at;
};

/* False if the function has no information, has no caller, or needs more than a rule can say. `bytes` is its size. */
bool find_rule(word pc, struct rule *, size_t *bytes);

/* Without the signature that aarch64 may keep in the upper bits. */
HOT word code_address(word pc) {
#ifdef __aarch64__
    pc &= ((word)1 << 48) - 1;
#endif
    return pc;
}

/* The words that a step read, or NULL. `fp` stays as it is until another is saved. */
struct reads {
    const word *top, *pc, *fp;
};

/* Leaves `pc` 0 if the registers do not look like a stack. */
HOT void step(struct frame *frame, const struct rule *rule, struct reads *reads) {
    const word largest_frame = (word)1 << 30;
    word top = frame->sp + rule->offset;
    reads->top = reads->pc = NULL;
    if (rule->base != FROM_SP) {
        if (unlikely(frame->fp - frame->sp > largest_frame)) {
            frame->pc = 0;
            return;
        }
        top = frame->fp + rule->offset;
        if (rule->base == STORED_AT_FP) top = *(reads->top = (const word *)top);
    }
    frame->pc = code_address(*(reads->pc = (const word *)(top + rule->pc_at)));
    if (rule->fp != FP_UNCHANGED)
        frame->fp = *(reads->fp = (const word *)(rule->fp == FP_AT_FP ? frame->fp : top + rule->fp_at));
    frame->sp = top;
}
