/* Prints the nanoseconds of a parallel region in the fastest block, and the peak resident kB.

   regions THREADS STEPS_OF_WORK REGIONS_IN_BLOCK BLOCKS */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int threads = atoi(argv[1]), steps = atoi(argv[2]), regions = atoi(argv[3]), blocks = atoi(argv[4]);
    double fastest = INFINITY;
    struct rusage usage;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    sleep(1); /* while a tracer starts */
    for (int block = 0; block < blocks; block++) {
        double start = MPI_Wtime();
        for (int region = 0; region < regions; region += 2) {
#pragma omp parallel num_threads(threads)
            for (int step = 0; step <= steps; step++) __asm__ volatile("");
#pragma omp parallel num_threads(threads)
            for (int step = steps; step >= 0; step--) __asm__ volatile("");
        }
        double time = (MPI_Wtime() - start) * 1e9 / regions;
        if (time < fastest) fastest = time;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %ld\n", fastest, usage.ru_maxrss);
    return MPI_Finalize();
}
