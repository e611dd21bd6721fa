/* Multiplies matrices with whichever BLAS the loader finds.
 * True answer: over 95% of the time is in dgemm_ of the reference BLAS; OpenBLAS on LD_LIBRARY_PATH is many times faster.
 * mpicc -O2 dgemm.c -l:libblas.so.3 -o dgemm; mpirun -n 2 ./dgemm */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int n = 500;
    double one = 1, zero = 0, sum = 0;
    double *a = malloc(8 * n * n), *b = malloc(8 * n * n), *c = malloc(8 * n * n);
    for (int i = 0; i < n * n; i++) a[i] = b[i] = 1.0 / (1 + i % 7);
    for (int step = 0; step < 30; step++) {
        dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &zero, c, &n);
        MPI_Allreduce(c, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    printf("%g\n", sum);
    MPI_Finalize();
}
