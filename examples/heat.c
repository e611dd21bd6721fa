/* Heat spreading along a rod, with a halo exchange each step and a residual every tenth.
 * The last rank has the longest piece, so the others wait for it.
 *
 *   mpicc -g -O2 -o heat heat.c && mpirun -n 2 onlinetrace-run ./heat [SECONDS]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size, steps = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double until = MPI_Wtime() + (argc > 1 ? atof(argv[1]) : 10), sums[2] = {0, 0};
    int cells = rank == size - 1 ? 900000 : 600000;
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double *now = calloc(cells + 2, sizeof *now), *next = calloc(cells + 2, sizeof *next);
    for (int i = 0; i < cells + 2; i++) now[i] = next[i] = 1 + i % 7;

    while (sums[1] == 0) {
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(&now[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&now[cells + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(&now[1], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(&now[cells], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses);

        double residual = 0, *old = now;
        for (int i = 1; i <= cells; i++) {
            next[i] = now[i] + 0.25 * (now[i - 1] - 2 * now[i] + now[i + 1]);
            residual += (next[i] - now[i]) * (next[i] - now[i]);
        }
        now = next, next = old;
        if (++steps % 10 == 0) {
            double mine[2] = {residual, MPI_Wtime() > until};
            MPI_Allreduce(mine, sums, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
    }
    if (rank == 0) printf("%d steps, residual %.3g\n", steps, sums[0]);
    MPI_Finalize();
}
