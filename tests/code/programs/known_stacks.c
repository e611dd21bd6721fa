/* known_stacks STEPS   Each step does the same piece of work 10 times, by these paths:
       4  main, step, twice, leaf          2  main, step, deep (30 times, with large frames), leaf
       1  main, step, inlined              2  short_lived, leaf: a new thread each step
       1  early, leaf: a thread from before MPI_Init
   It prints the CPU seconds of each, in that order. */
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noipa))
#define TIMED(part, work) (seconds[part] -= cpu_time(), work, seconds[part] += cpu_time())
enum { TURNS = 400000 };

static double seconds[5];
static sem_t go, done;

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

KEPT static void leaf(int pieces) {
    volatile double x = 1;
    for (int i = 0; i < pieces * TURNS; i++) x = x * 0.5 + 1; /* LEAF */
}

static inline __attribute__((always_inline)) void inlined(void) {
    volatile double x = 1;
    for (int i = 0; i < TURNS; i++) x = x * 0.25 + 1; /* INLINED */
}

KEPT static int twice(void) { return leaf(2), leaf(2), 0; }

KEPT static int deep(int levels) {
    _Alignas(64) volatile char room[8192 + levels];
    room[0] = levels ? deep(levels - 1) : (leaf(2), 0);
    return room[0];
}

KEPT static void *short_lived(void *unused) { return TIMED(3, leaf(2)), unused; }

KEPT static void *early(void *unused) {
    while (!sem_wait(&go)) TIMED(4, leaf(1)), sem_post(&done);
    return unused;
}

KEPT static int step(void) {
    pthread_t thread;
    TIMED(0, twice());
    TIMED(1, deep(30));
    TIMED(2, inlined());
    pthread_create(&thread, NULL, short_lived, NULL);
    pthread_join(thread, NULL);
    sem_post(&go);
    return sem_wait(&done) + 1;
}

int main(int argc, char **argv) {
    pthread_t thread;
    sem_init(&go, 0, 0), sem_init(&done, 0, 0);
    pthread_create(&thread, NULL, early, NULL);
    MPI_Init(&argc, &argv);
    for (int i = 0; i < atoi(argv[1]); i++) step(), MPI_Barrier(MPI_COMM_WORLD);
    for (int part = 0; part < 5; part++) printf("%f\n", seconds[part]);
    return MPI_Finalize();
}
