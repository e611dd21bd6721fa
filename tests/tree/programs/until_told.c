/* Passes messages round a ring until the file argv[1] exists, and then exits with the status argv[2].
 * It naps instead of computing, so that several jobs can share a small machine. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, stop = 0;
    long steps = 0, sum = 0, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    while (!stop) {
        long sent = rank + 1, received;
        usleep(40000);
        MPI_Sendrecv(&sent, 1, MPI_LONG, (rank + 1) % size, 0, &received, 1, MPI_LONG, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        sum += received;
        steps++;
        stop = rank == 0 && access(argv[1], F_OK) == 0;
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    MPI_Reduce(&sum, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%ld steps, sum %ld\n", steps, total);
    fflush(stdout);
    MPI_Finalize();
    return rank == 0 ? atoi(argv[2]) : 0;
}
