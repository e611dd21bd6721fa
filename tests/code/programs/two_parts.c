/* early() computes for 8 s and then late() for 6 s, in bursts of 10 ms. It prints the CPU seconds of each. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* The counts differ so that the compiler does not merge the two. */
#define BURST(count) \
    for (double end = seconds(CLOCK_MONOTONIC) + 0.01; seconds(CLOCK_MONOTONIC) < end;) \
        for (volatile int i = 0; i < count; i++) continue;

__attribute__((noinline)) void early(void) { BURST(100000) }
__attribute__((noinline)) void late(void) { BURST(100001) }

static void repeat(void (*burst)(void), double length) {
    double cpu = seconds(CLOCK_THREAD_CPUTIME_ID);
    for (double end = seconds(CLOCK_MONOTONIC) + length; seconds(CLOCK_MONOTONIC) < end;) {
        burst();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("%f\n", seconds(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    repeat(early, 8);
    repeat(late, 6);
    return MPI_Finalize();
}
