/* A thread that keeps its core for many bursts of 50 us, then has five of 30 ms, then sleeps in each burst. */
#include <mpi.h>
#include <unistd.h>

static void work(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

int main(void) {
    int value = 0;
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 60000; i++) work(50e-6), MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 5; i++) work(30e-3), MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 500; i++) usleep(2000), MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
