/* From a stack to a site. */
#pragma once

#include "code/nodes.h"

/* How to recognise a stack again: the registers, and the words that unwinding it read. Each word that matches
   vouches for the place of the next. `pc` is 0 if there are too many. */
enum { MOST_CHECKS = 25 };
struct shortcut {
    word pc, sp, fp;
    uint8_t count;
    bool uses_fp;
    struct check {
        const word *place;
        word value;
    } checks[MOST_CHECKS];
};

HOT bool takes_shortcut(const struct shortcut *shortcut, struct frame frame) {
    if (unlikely(shortcut->pc != code_address(frame.pc) || shortcut->sp != frame.sp)) return false;
    if (unlikely(shortcut->uses_fp) && shortcut->fp != frame.fp) return false;
    const struct check *check = shortcut->checks, *end = check + shortcut->count;
    do
        if (unlikely(*check->place != check->value)) return false;
    while (++check < end);
    return true;
}

/* As a frame's `pc`: the site is the Python line that is running, or failing that has no place. */
enum { FROM_PYTHON = 1 };

/* The number of the site that called `function` (a CALL_ number), or NOT_THE_USERS. */
int find_site(int function, struct frame, struct shortcut *);

/* The site that stands for every place that the tables have no room for. */
int placeless_site(int function);
