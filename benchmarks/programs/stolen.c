/* A tightly coupled job that measures what it loses to other processes on its cores.
 *
 *   stolen SECONDS STAGES
 *
 * An iteration is 2 ms of work, in 2, 4 or 6 parts by stage: three behaviours. It prints the time that the ranks
 * were runnable and not running, summed, as a share of the run. When one waits for its core, all wait for it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static char out[8192], in[8192];

static void work(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {}
}

static double delayed(void) {
    double ran = 0, waited = 0;
    FILE *file = fopen("/proc/self/schedstat", "r");
    if (!file || fscanf(file, "%lf %lf", &ran, &waited) != 2) MPI_Abort(MPI_COMM_WORLD, 3);
    fclose(file);
    return waited / 1e9;
}

int main(int argc, char **argv) {
    int rank, size, stages = atoi(argv[2]), steps = atof(argv[1]) / 2e-3;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double start = MPI_Wtime(), lost = -delayed(), longest = 0, x = 1;
    for (int i = 0; i < steps; i++) {
        double began = MPI_Wtime();
        int parts = 2 + 2 * (i * stages / steps % 3);
        for (int part = 0; part < parts; part++) {
            work(2e-3 / parts);
            MPI_Sendrecv(out, 512 * parts, MPI_BYTE, (rank + 1) % size, 1, in, sizeof in, MPI_BYTE, MPI_ANY_SOURCE, 1,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (MPI_Wtime() - began > longest) longest = MPI_Wtime() - began;
    }
    lost += delayed();
    MPI_Allreduce(MPI_IN_PLACE, &lost, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;
    if (!rank) printf("seconds %.3f lost %.4f longest_ms %.1f\n", seconds, lost / seconds, longest * 1e3);
    fflush(stdout);
    return MPI_Finalize();
}
