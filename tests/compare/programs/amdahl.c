/* amdahl STEPS: on one rank a step takes 400 ms, a tenth of it in a part that only rank 0 does.
 * Work is sleep, so that more ranks than cores do not slow each other. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(argv[1]); step++) {
        if (rank == 0) usleep(40000);
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(360000 / size);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
