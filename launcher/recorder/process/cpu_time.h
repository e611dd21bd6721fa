/* The CPU time of all threads other than the main one and OpenMP's, whose work is recorded in no other way. */
#pragma once

/* Marks the calling thread as one of OpenMP's, so that its CPU time is left out from now on. */
void register_team_thread(void);

/* Brings the header's `other_cpu` up to date, counting from the first call. Only the main thread calls this. */
void read_other_cpu(void);
