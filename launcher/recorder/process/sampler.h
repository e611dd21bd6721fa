/* The kernel's samples of the thread that initialised MPI. It is sent no signal: the agent maps them, sets their
   rate and starts them. sources/live/sampler.py has their layout. */
#pragma once

#include "system/descriptor.h"

/* Stays open only under Python, for python_samples.c. */
extern struct descriptor sampler;

/* False, with a note, if the kernel refuses. */
bool open_sampler(bool wakes_us);

/* Opens it if sampling is on. The first to be opened on a host takes the kernel 10 ms or more, so this is done before
   the run's clock starts. */
void prepare_sampler(void);

/* Hands it to the agent, or closes it if recording has not begun. */
void start_sampler(void);
