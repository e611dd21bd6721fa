/* Finds the real MPI functions behind the wrappers. */
#pragma once

#include "system/base.h"

/* What a wrapper returns with nothing behind it: MPI_ERR_OTHER or MPI_ERR_INTERN, by family. */
enum { NO_SUCH_FUNCTION = 16 };

/* Each call's PMPI_ name. */
extern const char *const call_symbols[CALLS];

/* For each call, the next MPI_ name, which may be another tool's, and the PMPI_ name.
   Until `bind_mpi` has found an MPI, they are null. */
extern void *real_functions[CALLS][2];

/* Says whether an MPI is loaded. */
bool bind_mpi(void);

/* In a process that began without MPI, dlsym finds the wrappers only from here on. */
void show_wrappers(void);
