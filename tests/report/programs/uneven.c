/* A ring in which rank 1 computes twice as long as the others.
 * It runs until the file argv[1] exists, or for 40,000 iterations. */
#include <mpi.h>
#include <unistd.h>

static void compute(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
    }
}

int main(int argc, char **argv) {
    int rank, size, stop = 0;
    double out[100] = {0}, in[100];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int iteration = 0; iteration < 40000 && !stop; iteration++) {
        MPI_Request requests[2];
        compute(rank == 1 ? 2e-3 : 1e-3);
        MPI_Irecv(in, 100, MPI_DOUBLE, (rank + size - 1) % size, 5, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 100, MPI_DOUBLE, (rank + 1) % size, 5, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        compute(3e-4);
        stop = access(argv[1], F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
