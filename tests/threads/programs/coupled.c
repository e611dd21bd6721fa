/* A model, and in the last rank a server that takes a field every ten steps. All sleep, so they need no cores.

   coupled STEPS SERVER_MS */
#include <mpi.h>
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
    for (int step = 1; step <= atoi(argv[1]); step++) {
        if (rank != server) {
            usleep(20000);
            MPI_Allreduce(MPI_IN_PLACE, field, 1, MPI_DOUBLE, MPI_SUM, part);
        }
        if (step % 10) continue;
        if (rank == 0) MPI_Ssend(field, 1000, MPI_DOUBLE, server, 0, MPI_COMM_WORLD);
        if (rank == server) {
            MPI_Recv(field, 1000, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            usleep(1000 * atoi(argv[2]));
        }
    }
    return MPI_Finalize();
}
