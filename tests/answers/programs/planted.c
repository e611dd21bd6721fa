/* Programs paced by the clock, whose efficiency and critical path are known by construction.
 *
 *   planted SHAPE ITERATIONS A [B [C [D]]]      A to D are milliseconds
 *
 * Each rank prints the seconds that it ran, that it worked, and that it was on the CPU in that work.
 * With BURSTS=FILE it also writes FILE-RANK: doubles, of when each iteration's two works began and ended,
 * and in a last row when the first iteration began.
 * PACE=sleep lets more ranks than cores keep time. PACE=cpu counts only time on the CPU, as real work does.
 * TIMES="A B C D" replaces those of the command line, as another machine would.
 * Tests find the lines that a report must name by their "planted:" comments.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, size;
static double a, b, c, d, token, worked, on_cpu;
static double *mark;
static const char *pace;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void work(double ms) {
    worked -= *mark++ = now(CLOCK_MONOTONIC);
    on_cpu -= now(CLOCK_THREAD_CPUTIME_ID);
    clockid_t clock = strcmp(pace, "cpu") ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    if (!strcmp(pace, "sleep")) {
        nanosleep(&(struct timespec){(long)ms / 1000, (long)(ms * 1e6) % 1000000000}, NULL);
    } else {
        for (double end = now(clock) + ms; now(clock) < end;) {
        }
    }
    on_cpu += now(CLOCK_THREAD_CPUTIME_ID);
    worked += *mark++ = now(CLOCK_MONOTONIC);
}

/* The last rank works A and the others B; then all work C. */
static void imbalance(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    work(rank == size - 1 ? a : b); /* planted: imbalance */
    MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    work(c);
}

/* Each rank works A, but only once the rank before it has. */
static void chain(void) {
    int before = rank ? rank - 1 : MPI_PROC_NULL, after = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Recv(&token, 1, MPI_DOUBLE, before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    work(a); /* planted: chain */
    MPI_Send(&token, 1, MPI_DOUBLE, after, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 works A before it sends. Rank 1 needs the message after B, and then works C. */
static void late(int polling) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Irecv(&token, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        work(a); /* planted: late polled */
        MPI_Send(&token, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Irecv(&token, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
        work(b);
        for (int done = !polling; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!polling) MPI_Wait(&request, MPI_STATUS_IGNORE);
        work(c);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 0 works A, then C. The others work B, then D. */
static void path(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    work(rank ? b : a); /* planted: path */
    MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    work(rank ? d : c); /* planted: second */
    MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

/* Ranks 0 and 1 work A; then B kilobytes go there and back. */
static void bounce(void) {
    static char message[8000000];
    int bytes = (int)(b * 1000);
    work(a);
    if (rank == 0) MPI_Send(message, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(message, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double *times[] = {&a, &b, &c, &d};
    for (int i = 3; i < argc && i < 7; i++) *times[i - 3] = atof(argv[i]);
    if (getenv("TIMES")) sscanf(getenv("TIMES"), "%lf %lf %lf %lf", &a, &b, &c, &d);
    pace = getenv("PACE") ? getenv("PACE") : "wall";

    int iterations = atoi(argv[2]);
    double (*marks)[4] = calloc(iterations + 1, sizeof *marks), start = now(CLOCK_MONOTONIC);
    marks[iterations][0] = start;
    for (int i = 0; i < iterations; i++) {
        mark = marks[i];
        if (!strcmp(argv[1], "imbalance")) imbalance();
        else if (!strcmp(argv[1], "chain")) chain();
        else if (!strcmp(argv[1], "late")) late(0);
        else if (!strcmp(argv[1], "polled")) late(1);
        else if (!strcmp(argv[1], "path")) path();
        else if (!strcmp(argv[1], "bounce")) bounce();
        else MPI_Abort(MPI_COMM_WORLD, 2);
    }
    double ran = now(CLOCK_MONOTONIC) - start;
    MPI_Finalize();
    printf("%f %f %f\n", ran / 1e3, worked / 1e3, on_cpu / 1e3);
    if (getenv("BURSTS")) {
        char name[4096];
        snprintf(name, sizeof name, "%s-%d", getenv("BURSTS"), rank);
        FILE *file = fopen(name, "w");
        fwrite(marks, sizeof *marks, iterations + 1, file);
        fclose(file);
    }
    return 0;
}
