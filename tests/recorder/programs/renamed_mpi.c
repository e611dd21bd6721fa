/* Linked before a real MPI, it gives that MPI another description, from a library without its handles.
   With -DTRANSLATES, it also has the look of a layer that takes handles of its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int PMPI_Get_library_version(char *text, int *length) { return !(*length = sprintf(text, "%s", DESCRIPTION)); }
int MPI_Get_library_version(char *text, int *length) { return PMPI_Get_library_version(text, length); }
int PMPI_Init(int *argc, char ***argv) { return ((int (*)(int *, char ***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv); }

#ifdef TRANSLATES
extern char ompi_mpi_comm_world[];
int PMPI_Comm_rank(int comm, int *rank) {
    return ((int (*)(void *, int *))dlsym(RTLD_NEXT, "PMPI_Comm_rank"))(ompi_mpi_comm_world, rank);
}
#endif
