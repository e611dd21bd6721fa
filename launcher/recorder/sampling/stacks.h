/* Writes down the stack of a thread that has been interrupted: its native frames and Python's as one.
   One thread at a time may use this. */
#pragma once

#include <ucontext.h>

#include "system/base.h"

/* `weight` is in nanoseconds. Without a context, the sample has no frames. */
void record_sample(const ucontext_t *, int64_t weight, unsigned flags);
