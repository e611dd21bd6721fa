/* Fixed work for every thread of a team. It prints the seconds that its steps took.
 *
 *   team STEPS
 *
 * A step is a parallel region of a millisecond or two in each thread, and a reduction over the ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static double iterate(double x, int times) {
    for (int i = 0; i < times; i++) x = 3.9 * x * (1 - x);
    return x;
}

__attribute__((noinline)) static double predict(double x) { return iterate(x, 300000) / 2; }

__attribute__((noinline)) static double correct(double x) { return iterate(x, 100000) / 2; }

int main(int argc, char **argv) {
    int provided, steps = argc > 1 ? atoi(argv[1]) : 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        double sum = 0;
#pragma omp parallel reduction(+ : sum)
        sum += correct(predict(1.0 / (step + 3)));
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    printf("%f\n", MPI_Wtime() - start);
    MPI_Finalize();
}
