/* page_faults STEPS [keep]   Each step allocates and frees a large work array, so the kernel maps and zeroes it anew.
   With `keep` it is allocated once. It prints the steps' elapsed, user and system seconds. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
enum { N = 5000000 };
__attribute__((noinline)) static double step(double *kept, double x) {
    double *work = kept ? kept : malloc(N * sizeof *work), sum = 0;
    for (int i = 0; i < N; i++) work[i] = x + i;
    for (int i = 0; i < N; i++) sum = 0.5 * sum + work[N - 1 - i];
    if (!kept) free(work);
    return sum;
}
static double seconds(struct timeval from, struct timeval to) { return to.tv_sec - from.tv_sec + (to.tv_usec - from.tv_usec) / 1e6; }
int main(int argc, char **argv) {
    double *kept = argc > 2 ? malloc(N * sizeof *kept) : NULL;
    MPI_Init(&argc, &argv);
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    double start = MPI_Wtime(), x = 1;
    for (int i = 0; i < atoi(argv[1]); i++) {
        x = step(kept, x) * 1e-9;
        MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    getrusage(RUSAGE_THREAD, &after);
    printf("%f %f %f\n", MPI_Wtime() - start, seconds(before.ru_utime, after.ru_utime), seconds(before.ru_stime, after.ru_stime));
    MPI_Finalize();
}
