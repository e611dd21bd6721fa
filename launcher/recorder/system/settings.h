/* What the agent put in ONLINETRACE_RECORDER. */
#pragma once

#include "system/base.h"

extern struct settings {
    char socket[107], counters[160];
    long events, bursts, min_burst, sampling, pcontrol;
    long cuda;
    long rank, size; /* as the launcher gave them; the size is 0 where it does not say */
    long launched;   /* the process that onlinetrace-run has become, or 0 */
    long agent;      /* its process */
} settings;

/* False if this process is not to be traced. */
bool read_settings(void);

/* Changes the variable so that this process's children do not take themselves for ranks of the job. With
   `may_start_again`, a program that replaces this one by exec is still traced. */
void withhold_settings(bool may_start_again);

/* Whether this process runs the same program as the one that started it, as in a pool of Python's. */
bool is_a_worker(void);
