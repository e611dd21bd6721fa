/* Interrupts a thread at some of the kernel's ticks that find it running. This needs no permission.

   The signal never cuts a system call short. A tick in user mode raises it at once. For a tick in the kernel, Linux
   raises it only as the thread returns to user mode, which is in the function that caused the kernel's work. Kernels
   from before that rule are asked for ticks in user mode alone. */
#pragma once

#include <sys/types.h>

#include "system/base.h"

/* Times are nanoseconds of the thread's CPU time, as ticks count it. One tick of each period is drawn at random. */
struct tick_timer {
    bool is_running;
    int id;
    pid_t thread;
    int64_t due, period, period_end;
    int64_t user, all; /* the clocks at the latest signal */
};

/* The nanoseconds that a signal stands for: in user mode where the thread is now, in the kernel on behalf of that place,
   and in the kernel for no known place. */
struct tick_weights {
    int64_t user, kernel, unplaced;
};

/* Any thread may start and stop another's. */
bool start_ticks(struct tick_timer *, pid_t thread, int64_t period);
void stop_ticks(struct tick_timer *);

/* In the handler. It also sets the timer again. */
struct tick_weights on_tick(struct tick_timer *, int64_t next_period);
