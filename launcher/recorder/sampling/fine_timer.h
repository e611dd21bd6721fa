/* Interrupts a thread in user mode at any rate, where the kernel allows perf_event_open. Ticks come only 100 to 1,000
   times a second, and a program can keep step with them. Only a timer's own thread uses it. */
#pragma once

#include "system/descriptor.h"

struct fine_timer {
    struct descriptor *event; /* NULL unless it runs */
    int64_t wanted, period;   /* nanoseconds */
    int signals;              /* since it was last renewed */
};

bool start_fine_timer(struct fine_timer *, int64_t period);
void stop_fine_timer(struct fine_timer *);

/* False once the application has closed its descriptor. */
bool is_fine_timer_running(struct fine_timer *);

/* In the handler. Returns the nanoseconds that the signal stands for. */
int64_t on_fine_timer(struct fine_timer *, int64_t next_period);

/* In a forked child. The parent's timers run on. */
void forget_fine_timers(void);

/* The same kind of event, at the thread's next few page faults. `stop_fine_timer` ends it. */
void start_fault_counter(struct fine_timer *);
