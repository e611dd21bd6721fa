/* Recording begins after MPI_Init, or without MPI. Whatever fails here, the application runs on. */
#pragma once

#include "code/unwind.h"

/* Begins it without MPI, in the process's first thread. `rank` and `size` are used only if `size` is not 0 and the
   launcher has not said that there are several ranks. */
void start_without_mpi(struct frame caller, int rank, int size);

/* Begins a provisional recording, before `main`. The process's children may still begin any other. */
void start_provisionally(void);

/* Has the agent discard it. Does nothing if the recording is not provisional. */
void withdraw_provisional(void);

/* Whether no recording has begun but a provisional one, and the settings allow one. */
bool may_start(void);

/* Whether the program has called MPI_Init, and MPI_Session_init, through the recorder. */
extern bool called_init, used_sessions;

/* Has the agent tell the user why. */
void run_untraced(const char *reason, const char *detail);

/* Whether this process's calls are being recorded, or may yet be. */
bool is_wanted(void);
