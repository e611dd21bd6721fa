/* Many bursts of 50 us, and then five of 30 ms. With an argument, it goes on with bursts that sleep.
   It prints the seconds for which it was off the CPU. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static void work(double seconds) {
    for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

static double off_cpu(void) {
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    return MPI_Wtime() - cpu.tv_sec - cpu.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    int value = 0;
    MPI_Init(&argc, &argv);
    double before = off_cpu();
    for (int i = 0; i < 80000; i++) work(50e-6), MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 5; i++) work(30e-3), MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; argc > 1 && i < 500; i++) usleep(2000), MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%f\n", off_cpu() - before);
    return MPI_Finalize();
}
