/* What the agent put in ONLINETRACE_RECORDER. */
#pragma once

#include "base.h"

extern struct settings {
    char socket[107], counters[160];
    long events, bursts, min_burst;
} settings;

/* False if this process is not to be traced. */
bool read_settings(void);

/* Keeps the programs that this rank starts from posing as ranks of the job. */
void withhold_settings(void);
