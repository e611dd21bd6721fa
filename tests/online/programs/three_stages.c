/* Exchanges for 4 s, reduces for 4 s, and exchanges for 4 s again. Steps are paced by the clock.
 * It begins once the file argv[1] exists, and prints when that was. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void wait_until(struct timespec *due, long nanoseconds) {
    due->tv_nsec += nanoseconds;
    due->tv_sec += due->tv_nsec / 1000000000;
    due->tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

int main(int argc, char **argv) {
    int rank, size;
    double out[64] = {0}, in[64];
    struct timespec due;
    MPI_Init(&argc, &argv);
    double zero = MPI_Wtime();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    while (access(argv[1], F_OK)) usleep(10000);
    if (rank == 0) printf("%f\n", MPI_Wtime() - zero);
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int step = 0; step < 600; step++) {
        wait_until(&due, 20000000);
        if (step / 200 == 1) {
            MPI_Allreduce(out, in, 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        } else {
            MPI_Request request;
            MPI_Irecv(in, 64, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &request);
            MPI_Send(out, 64, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return 0;
}
