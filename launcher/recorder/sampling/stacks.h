/* Writes down the stack of a thread that has been interrupted: its native frames and Python's as one.
   One thread at a time may use this. */
#pragma once

#include <ucontext.h>

#include "system/base.h"

/* The sample has its weight, thread and flags already. Without a context, it gets no frames. */
void record_sample(const ucontext_t *, struct sample);

/* `signal` is 0 for an exit. `how` has ENDED_ flags. Words that are certain are never replaced. */
void record_last_words(const ucontext_t *, unsigned flags, int signal, unsigned how);
