/* Recording begins after MPI_Init. Whatever fails here, the application runs on. */
#pragma once

#include "code/unwind.h"

/* Begins it earlier, in the process's first thread. The rank and size count unless `size` is 0 or a launcher has
   given others. */
void start_without_mpi(struct frame caller, int rank, int size);

/* Whether this process is being recorded, or may yet be. */
bool is_wanted(void);
