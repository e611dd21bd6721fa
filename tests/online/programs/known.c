/* Programs whose structure is known by construction: `known MODE SECONDS`.
 * Bursts spin on the thread's CPU clock, so they are as long on a busy machine as on an idle one. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, size;
static char buffer[1 << 16], inbox[4][1 << 16];

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Returns the wall time that it took. */
static __attribute__((noinline)) double work(double length) {
    double start = seconds(CLOCK_MONOTONIC), until = seconds(CLOCK_THREAD_CPUTIME_ID) + length;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < until) {
    }
    return seconds(CLOCK_MONOTONIC) - start;
}

static inline __attribute__((always_inline)) void shift(int bytes) {
    MPI_Sendrecv(buffer, bytes, MPI_CHAR, (rank + 1) % size, 0, inbox[0], bytes, MPI_CHAR,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Bursts of 1 and 3 ms take turns between one pair of calls, and one of 6 ms lies between another. */
static void three(double length) {
    double spent[3] = {0}, total[3];
    int iterations = length / 0.014;
    for (int i = 0; i < iterations; i++) {
        for (volatile int step = 0; step < 5; step++) {
            if (step) spent[step % 2] += work(step % 2 ? 0.001 : 0.003);
            shift(64);
        }
        spent[2] += work(0.006);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Reduce(spent, total, 3, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (!rank) printf("%d %f %f %f\n", iterations, total[1], total[0], total[2]);
}

static void nested(double length) {
    for (int i = 0; i < length / 0.012; i++) {
        for (volatile int step = 0; step < 8; step++) work(0.001), shift(64);
        work(0.004);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Iterations of 20 microseconds, until the time is up. Prints how many there were. */
static void tiny(double length) {
    int iterations = 0;
    double end = seconds(CLOCK_MONOTONIC) + length;
    for (int over = 0; !over; iterations++) {
        for (double until = seconds(CLOCK_MONOTONIC) + 18e-6; seconds(CLOCK_MONOTONIC) < until;) {
        }
        shift(8);
        over = seconds(CLOCK_MONOTONIC) > end;
        MPI_Allreduce(MPI_IN_PLACE, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    if (!rank) printf("%d\n", iterations);
}

/* No collective. A message's size is its serial number, and two are always in flight, received from any
 * source and completed in the reverse of the order in which they were posted. */
static void serial(double length) {
    int iterations = length / 0.002, sent = 0, next = (rank + 1) % size;
    MPI_Request sends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, receives[2];
    for (int i = 0; i <= iterations; i++) {
        for (int k = 0; k < 2 && i < iterations; k++) {
            MPI_Wait(&sends[k], MPI_STATUS_IGNORE);
            MPI_Isend(buffer, 1 + sent++ % 97, MPI_CHAR, next, 7, MPI_COMM_WORLD, &sends[k]);
        }
        work(0.002);
        if (!i) continue;
        for (int k = 0; k < 2; k++) MPI_Irecv(inbox[k], 128, MPI_CHAR, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &receives[k]);
        for (int k = 1; k >= 0; k--) MPI_Wait(&receives[k], MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

static void nap(double length) { nanosleep(&(struct timespec){0, (long)(length * 1e9)}, NULL); }

/* Rank 0 hands out tasks of random length until the time is up. */
static void master(double length) {
    int go = 1;
    MPI_Status status;
    double until = seconds(CLOCK_MONOTONIC) + length;
    for (int working = size - 1; !rank && working; working -= !go) {
        MPI_Recv(inbox[0], 8, MPI_CHAR, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        go = seconds(CLOCK_MONOTONIC) < until;
        MPI_Send(&go, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
    while (rank && go) {
        nap(0.002 + 0.006 * drand48());
        MPI_Send(buffer, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&go, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void late(double length) {
    for (int i = 0; i < 0.8 * length / 0.002; i++) work(0.002), shift(64);
    for (int i = 0; i < 0.2 * length / 0.002; i++) work(0.002), MPI_Barrier(MPI_COMM_WORLD);
}

/* 5,000 iterations, of which one takes 0.4 s longer on the last rank. */
static void hiccup(double length) {
    for (int i = 0; i < 5000; i++) {
        MPI_Barrier(MPI_COMM_WORLD); /* before the slow burst */
        work(length / 5000 + (i == 3700 && rank == size - 1 ? 0.4 : 0));
        shift(64);
    }
}

/* Runs until the file `stop` appears. */
static void endless(double length) {
    for (int i = 0, stop = 0; !stop && i < length / 0.002; i++) {
        nap(0.002);
        FILE *file = rank ? NULL : fopen("stop", "r");
        stop = file && !fclose(file);
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
#define MODE(name) {#name, name}
    struct {
        const char *name;
        void (*run)(double);
    } modes[] = {MODE(three),  MODE(nested), MODE(tiny),   MODE(serial),
                 MODE(master), MODE(late),   MODE(hiccup), MODE(endless)};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    srand48(rank);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(modes[i].name, argv[1])) modes[i].run(atof(argv[2]));
    MPI_Finalize();
}
