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

/* It differs between two moments unless the thread is going round in a loop that changes nothing. */
uint32_t hash_registers(const ucontext_t *);

word stack_pointer(const ucontext_t *);
bool is_at_system_call(const ucontext_t *);
