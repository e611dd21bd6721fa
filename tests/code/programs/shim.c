/* Another PMPI tool, which does some work of its own around each call. */
#include <mpi.h>
#include <stdio.h>

static volatile long seen, busy;

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int error = PMPI_Allreduce(in, out, count, type, op, comm);
    for (seen++; busy;) busy--;
    return error;
}

__attribute__((destructor)) static void tell(void) { if (seen) printf("shim saw %ld\n", seen); }
