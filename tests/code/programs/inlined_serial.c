/* inlined_serial STEPS   One of two equal loops lacks its OpenMP pragma, in a function that is inlined into main. */
#include <stdlib.h>
#include <mpi.h>
enum { N = 100000 };
double a[N], b[N];
static void hourglass(void) {
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 40; k++) a[i] = a[i] * 0.5 + b[i]; /* SERIAL */
}
static void stress(void) {
#pragma omp parallel for
    for (int i = 0; i < N; i++)
        for (int k = 0; k < 40; k++) b[i] = b[i] * 0.5 + 1;
}
static void advance(void) {
    hourglass();
    stress();
}
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < atoi(argv[1]); step++) {
        advance();
        MPI_Allreduce(MPI_IN_PLACE, a, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
