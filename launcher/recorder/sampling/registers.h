/* A thread's registers, and how they become those of its caller. */
#pragma once

#include <ucontext.h>

#include "code/frame_table.h"

/* `values` are by DWARF's numbers. */
struct registers {
    word pc, values[REGISTERS];
};

void take_registers(const ucontext_t *, struct registers *);

/* False, with the registers unchanged, if the description leads nowhere. */
bool step_out(struct registers *, const struct frame_description *);
