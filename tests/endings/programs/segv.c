/* Rank 1 writes through a null pointer, three calls deep. Build it with -O0. */
#include <mpi.h>
#include <unistd.h>

static void store(double *cell) { *cell = 1; } /* faults */
static void assemble(double *row) { store(row); }
static void advance(double *grid) { assemble(grid); }

int main(int argc, char **argv) {
    int rank;
    double grid[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 40; step++) {
        usleep(10000);
        advance(rank == 1 && step == 30 ? NULL : grid);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
