/* A preloaded library that counts some MPI calls over all ranks, independently of onlinetrace. */
#include <mpi.h>
#include <stdio.h>

enum { SEND, IRECV, WAIT, ALLREDUCE, KINDS };
static long counts[KINDS];

int MPI_Send(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
    counts[SEND]++;
    return PMPI_Send(data, count, type, peer, tag, comm);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
    counts[IRECV]++;
    return PMPI_Irecv(data, count, type, peer, tag, comm, request);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    counts[WAIT]++;
    return PMPI_Wait(request, status);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    counts[ALLREDUCE]++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Finalize(void) {
    long all[KINDS];
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Reduce(counts, all, KINDS, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%ld %ld %ld %ld\n", all[SEND], all[IRECV], all[WAIT], all[ALLREDUCE]);
    return PMPI_Finalize();
}
