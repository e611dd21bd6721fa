/* A model, and in the last rank a server that takes a field every ten steps. All sleep, so they need no cores.
   Prints how long the model took, without its waiting for the server.

   coupled STEPS SERVER_MS */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static double field[1000];
    int rank, size;
    MPI_Comm part;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int server = size - 1;
    MPI_Comm_split(MPI_COMM_WORLD, rank == server, rank, &part);
    double own = 0;
    for (int step = 1; step <= atoi(argv[1]); step++) {
        if (rank != server) {
            own -= MPI_Wtime();
            usleep(20000);
            MPI_Allreduce(MPI_IN_PLACE, field, 1, MPI_DOUBLE, MPI_SUM, part);
            own += MPI_Wtime();
        }
        if (step % 10) continue;
        if (rank == 0) MPI_Ssend(field, 1000, MPI_DOUBLE, server, 0, MPI_COMM_WORLD);
        if (rank == server) {
            MPI_Recv(field, 1000, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            usleep(1000 * atoi(argv[2]));
        }
    }
    if (rank == 0) printf("%f\n", own);
    return MPI_Finalize();
}
