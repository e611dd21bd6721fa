/* Two ranks take turns at 30 ms and 5 ms, and then join a persistent allreduce. Needs MPI 4.
 * Each writes to the file times-RANK when it began, and then the seconds of every step's work. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { STEPS = 40 };

static double work(double ms) {
    double start = MPI_Wtime(), now;
    while ((now = MPI_Wtime()) < start + ms / 1e3) {}
    return now - start;
}

int main(int argc, char **argv) {
    int rank, out = 1, in;
    double worked[STEPS];
    MPI_Request request;
    struct timespec began;
    MPI_Init(&argc, &argv);
    clock_gettime(CLOCK_MONOTONIC, &began);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce_init(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < STEPS; i++) {
        worked[i] = work((i + rank) % 2 ? 30 : 5);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Finalize();
    FILE *file = fopen(rank ? "times-1" : "times-0", "w");
    fprintf(file, "%f\n", began.tv_sec + began.tv_nsec / 1e9);
    for (int i = 0; i < STEPS; i++) fprintf(file, "%f\n", worked[i]);
    return fclose(file);
}
