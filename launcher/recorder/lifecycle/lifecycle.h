/* Recording begins after MPI_Init. Whatever fails here, the application runs on. */
#pragma once

#include "code/unwind.h"

/* Begins it without MPI, in the process's first thread. `rank` and `size` are used only if `size` is not 0 and the
   launcher has not said that there are several ranks. */
void start_without_mpi(struct frame caller, int rank, int size);

/* Whether the program has called MPI_Init, and MPI_Session_init, through the recorder. */
extern bool called_init, used_sessions;

/* Has the agent tell the user why. */
void run_untraced(const char *reason, const char *detail);

/* Whether this process is being recorded, or may yet be. */
bool is_wanted(void);
