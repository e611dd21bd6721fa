/* A thread that is neither MPI's nor OpenMP's is busy beside the main one, until the file `stop` appears.
   Prints its CPU seconds. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile int over;

static void *spin(void *unused) {
    struct timespec used;
    pthread_setname_np(pthread_self(), "packer");
    while (!over) {}
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    printf("%f\n", used.tv_sec + used.tv_nsec / 1e9);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    pthread_create(&thread, NULL, spin, NULL);
    while (access("stop", F_OK)) {
        for (double until = MPI_Wtime() + 0.01; MPI_Wtime() < until;) {}
        MPI_Barrier(MPI_COMM_WORLD);
    }
    over = 1;
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
