/* A one-sided exchange between two ranks that take turns to work for 5 and 35 ms.
   Each writes to the file times-RANK when it began, and then when every iteration's work began and ended.

   window ITERATIONS epochs|fences|locks|flushes */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    int rank;
    double *halo, mine = 1;
    MPI_Win window;
    MPI_Group all, other;
    MPI_Init(&argc, &argv);
    double start = now();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_excl(all, 1, &rank, &other);
    MPI_Win_allocate(sizeof mine, sizeof mine, MPI_INFO_NULL, MPI_COMM_WORLD, &halo, &window);
    int flushes = !strcmp(argv[2], "flushes");
    if (flushes) MPI_Win_lock_all(0, window);
    int count = atoi(argv[1]);
    double began[count], ended[count];
    for (int i = 0; i < count; i++) {
        began[i] = now();
        while ((ended[i] = now()) < began[i] + ((i + rank) % 2 ? 0.035 : 0.005)) {}
        if (!strcmp(argv[2], "epochs")) {
            MPI_Win_post(other, 0, window);
            MPI_Win_start(other, 0, window);
            MPI_Put(&mine, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
            MPI_Win_complete(window);
            MPI_Win_wait(window);
        } else if (!strcmp(argv[2], "fences")) {
            MPI_Win_fence(0, window);
            MPI_Put(&mine, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
            MPI_Win_fence(0, window);
        } else {
            if (!flushes) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
            MPI_Put(&mine, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
            if (flushes) MPI_Win_flush(1 - rank, window);
            else MPI_Win_unlock(1 - rank, window);
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }
    if (flushes) MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Finalize();
    FILE *file = fopen(rank ? "times-1" : "times-0", "w");
    fprintf(file, "%f %f\n", start, start);
    for (int i = 0; i < count; i++) fprintf(file, "%f %f\n", began[i], ended[i]);
    return fclose(file);
}
