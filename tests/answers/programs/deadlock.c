/* Two ranks sleep for half a second in all, and then each waits for a message from the other. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 50; i++) {
        usleep(10000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Recv(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* stuck */
    return MPI_Finalize();
}
