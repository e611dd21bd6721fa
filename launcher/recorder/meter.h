/* A thread's CPU clock and counters. These cost system calls, so they are read only around long bursts. */
#pragma once

#include "base.h"

struct counts_read {
    uint64_t count, enabled, running, values[MAX_COUNTERS];
};

struct meter {
    int counter_count, counters[MAX_COUNTERS]; /* descriptors; the first leads the group */
    int64_t cpu, sleeps, started;
    struct counts_read before;
};

/* Tries the counters that were asked for, and names in the header those that work. */
void choose_counters(void);

/* Counters count for the thread that opens them. */
void open_meter(struct meter *);
void close_meter(struct meter *);

void start_meter(struct meter *);

/* Fills in what was used since `start_meter`. */
void read_meter(struct meter *, struct burst *);
