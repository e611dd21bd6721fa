/* A halo exchange every 100 us for so many seconds, and then a deadlock.
 *
 *   chatty SECONDS */
#include <mpi.h>
#include <stdlib.h>

static void exchange(int rank, int size, int tag) {
    double out = 1, in;
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, (rank + size - 1) % size, tag, MPI_COMM_WORLD, requests);
    MPI_Isend(&out, 1, MPI_DOUBLE, (rank + 1) % size, tag, MPI_COMM_WORLD, requests + 1);
    for (double end = MPI_Wtime() + 1e-4; MPI_Wtime() < end;) {}
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv) {
    int rank, size, going = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (double end = MPI_Wtime() + atof(argv[1]); going;) {
        for (int tag = 0; tag < 6; tag++) exchange(rank, size, tag);
        going = MPI_Wtime() < end;
        MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
    MPI_Recv(&going, 1, MPI_INT, (rank + 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
