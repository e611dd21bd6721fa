/* paced STEPS SOLVE_US: three kernels paced by the clock, of 2 ms, SOLVE_US and 3 ms.
 * Built with -DMOVED, the same program has other addresses, other lines and one more call. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void work(double microseconds) {
    for (double end = now() + microseconds * 1e-6; now() < end;) {}
}

#ifdef MOVED
#line 500
#endif
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double mine = 1, sum;
#ifdef MOVED
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
#endif
    for (int step = 0; step < atoi(argv[1]); step++) {
        work(2000);
        MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        work(atof(argv[2]));
        MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        work(3000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
