/* In each step, rank 0 computes for 2 ms and the others for 8 ms. It ends after as many steps as its argument says, if it has one. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (long step = 0; argc < 2 || step < atol(argv[1]); step++) {
        for (double start = MPI_Wtime(); MPI_Wtime() - start < (rank ? 0.008 : 0.002);) continue;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
