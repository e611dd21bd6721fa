/* Rank 1 ends in the way that the argument names, while the others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 30; step++) {
        usleep(30000);
        MPI_Barrier(MPI_COMM_WORLD); /* last */
    }
    if (rank == 1) {
        if (!strcmp(argv[1], "fault")) *(volatile int *)8 = 0; /* fault */
        if (!strcmp(argv[1], "abort")) abort(); /* abort */
        if (!strcmp(argv[1], "kill")) raise(SIGKILL);
        if (!strcmp(argv[1], "exit")) exit(7); /* exit */
        MPI_Abort(MPI_COMM_WORLD, 3); /* aborts */
    }
    MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
}
