/* Samples every thread's stack, into memory of its own that the agent reads. model/sample_records.py has its layout. */
#pragma once

#include <stdbool.h>

/* Starts the timers, if sampling is on. A host's first takes the kernel 10 ms or more, so this is done before the run's
   clock starts. Returns whether stacks can be taken, as the last one is even without sampling. */
bool prepare_sampler(void);

/* Hands the memory to the agent, if recording has begun. */
void start_sampler(void);
