/* The CPU time of all threads other than the main one and OpenMP's, whose work is recorded in no other way. */
#pragma once

#include <stdint.h>

/* Marks the calling thread as one of OpenMP's, so that its CPU time is left out from now on. */
void register_team_thread(void);

/* Brings the header's `other_cpu` up to date, counting from the first call. Only the main thread calls this. */
void read_other_cpu(void);

/* Other threads may do the main one's work while it sleeps, as a pool's do. It calls the first of these as a burst
   begins. The second gives their CPU time since then, up to the nanoseconds that it has slept, and takes that out of
   `other_cpu`. */
void watch_other_threads(void);
int64_t worked_in_place(int64_t slept);
