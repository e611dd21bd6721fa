/* Each rank has a team of three, and a thread that is brief. It prints its CPU seconds while MPI ran. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void work(double length) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length; seconds(CLOCK_THREAD_CPUTIME_ID) < end;) continue;
}

static void *be_brief(void *unused) {
    work(0.05);
    return unused;
}

int main(int count, char **words) {
    work(0.2);
    MPI_Init(&count, &words);
    double before = seconds(CLOCK_PROCESS_CPUTIME_ID);
    pthread_t brief;
    pthread_create(&brief, NULL, be_brief, NULL);
    pthread_join(brief, NULL);
#pragma omp parallel num_threads(3)
    work(0.1);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) - before);
    MPI_Finalize();
    work(0.2);
}
