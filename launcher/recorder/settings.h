/* What the agent put in ONLINETRACE_RECORDER. */
#pragma once

#include "base.h"

extern struct settings {
    char socket[107], counters[160];
    long events, bursts, min_burst, sampling, pcontrol;
    long cuda;
    long rank, size; /* by the launcher; the size is 0 where it does not say */
} settings;

/* False if this process is not to be traced. */
bool read_settings(void);

/* Keeps the programs that this rank starts from posing as ranks of the job. */
void withhold_settings(void);
