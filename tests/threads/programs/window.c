/* A one-sided exchange between two ranks that work for 2 and 8 ms. With even work it is 1.6 times as fast.
   Prints that factor as its own timers give it, and its time.

   window ITERATIONS epochs|fences|locks|flushes */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double work(double ms) {
    double start = MPI_Wtime(), now;
    while ((now = MPI_Wtime()) < start + ms / 1e3) {}
    return now - start;
}

int main(int argc, char **argv) {
    int rank;
    double *halo, mine = 1;
    MPI_Win window;
    MPI_Group all, other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_excl(all, 1, &rank, &other);
    MPI_Win_allocate(sizeof mine, sizeof mine, MPI_INFO_NULL, MPI_COMM_WORLD, &halo, &window);
    int flushes = !strcmp(argv[2], "flushes");
    if (flushes) MPI_Win_lock_all(0, window);
    int count = atoi(argv[1]);
    double worked[count], slower[count], start = MPI_Wtime(), saved = 0;
    for (int i = 0; i < count; i++) {
        worked[i] = work(rank ? 8 : 2);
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
    double elapsed = MPI_Wtime() - start;
    MPI_Allreduce(worked, slower, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, worked, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) saved += slower[i] - worked[i] / 2;
    if (!rank) printf("%f %f\n", elapsed / (elapsed - saved), elapsed);
    if (flushes) MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
