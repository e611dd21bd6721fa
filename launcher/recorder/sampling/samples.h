/* What a thread does when one of its timers has interrupted it. */
#pragma once

#include <signal.h>

#include "sampling/fine_timer.h"
#include "sampling/tick_timer.h"

extern PER_THREAD struct timers {
    struct tick_timer ticks;
    struct fine_timer fine, faults;
    bool has_tried_fine, has_tried_faults;
} timers;

void take_sample(const siginfo_t *, const ucontext_t *);

/* Keeps the calling thread's stack, as that of the process's end. Without a `context`, it is that of the call. */
void leave_last_words(const ucontext_t *context, int signal, unsigned how);

/* The nanoseconds of a thread's CPU time between samples, at present. */
int64_t sampling_period(void);

/* The rate is highest for a while after this. */
void reset_sampling_rate(void);

/* The timers start a little before recording does, and each stops itself once that is over. */
bool has_ended(void);

/* The calling thread's. */
void stop_timers(void);

/* In a forked child. */
void forget_timers(void);
