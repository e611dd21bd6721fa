/* library_leaf STEPS   On two ranks, rank 0 has 65% of the cells. The code to change is pressure(), although its time
   is in libm. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>
enum { N = 1000000 };
static double p[N];
__attribute__((noinline)) static void pressure(int cells, double t) {
    for (int i = 0; i < cells; i++) p[i] = 27.5 * pow(t + i * 1e-6, 1.4);
}
int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < atoi(argv[1]); step++) {
        double most;
        pressure(rank == 0 ? 0.65 * N : 0.35 * N, 1 + step);
        MPI_Allreduce(&p[step], &most, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
