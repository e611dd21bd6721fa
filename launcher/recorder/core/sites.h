/* From a stack to a site. */
#pragma once

#include "code/nodes.h"

/* Recognises a stack again without unwinding it: the registers at the call, and the stack words that unwinding read.
   The words are compared in order. While all so far match, the frames are the same, so the next is safe to read.
   `pc` is 0 if the shortcut cannot be used, as when it would need too many words. */
enum { MOST_CHECKS = 25, USES_FP = 1 };
struct check {
    const word *place;
    word value;
};
struct shortcut {
    word pc;
    word sp; /* with the bit USES_FP if `fp` must match too */
    word fp;
    struct check *end;
    struct check checks[MOST_CHECKS];
};

HOT bool takes_shortcut(const struct shortcut *shortcut, struct frame frame) {
    if (unlikely(shortcut->pc != code_address(frame.pc))) return false;
    if (unlikely(shortcut->sp != frame.sp) && (shortcut->sp != (frame.sp | USES_FP) || shortcut->fp != frame.fp)) return false;
    const struct check *check = shortcut->checks;
    do
        if (unlikely(*check->place != check->value)) return false;
    while (++check < shortcut->end);
    return true;
}

/* As a frame's `pc`: the site is the Python line that is running, or failing that has no place. */
enum { FROM_PYTHON = 1 };

/* The number of the site that called `function` (a CALL_ number), or NOT_THE_USERS. */
int find_site(int function, struct frame, struct shortcut *);

/* The site that stands for every place that the tables have no room for. */
int placeless_site(int function);
