/* The CPU time of the threads that we know nothing else of. */
#pragma once

/* This thread is one of OpenMP's from now on. */
void know_thread(void);

/* Brings the header's `other_cpu` up to date, counting from the first call. Only the main thread calls this. */
void read_other_cpu(void);
