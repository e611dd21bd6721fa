/* A thread's CPU clock and counters. These cost system calls, so they are read only around long bursts. */
#pragma once

#include "system/descriptor.h"

struct counts_read {
    uint64_t count, enabled, running, values[MAX_COUNTERS];
};

struct meter {
    int counter_count;
    struct descriptor counters[MAX_COUNTERS]; /* the first leads the group */
    int64_t cpu, sleeps, started;
    int64_t spent; /* ticks on readings at the low price (see core/bursts.c), less what lost time has paid for */
    int64_t team_wait; /* ticks since `started` in which the thread waited for the rest of its OpenMP team */
    struct counts_read before;
};

/* Tries the counters that were asked for, and names in the header those that count, in the order of their values. */
void choose_counters(void);

/* Counters count for the thread that opens them. */
void open_meter(struct meter *);
void close_meter(struct meter *);

void start_meter(struct meter *);

/* Fills in what was used since `start_meter`. */
void read_meter(struct meter *, struct burst *);

/* For a burst that began after the latest reading. It gets a CPU time only if the time before it leaves little doubt. */
void read_meter_late(struct meter *, struct burst *);

bool has_funds(const struct meter *);
