/* Prints the nanoseconds that each of the 15 commonest calls of LAMMPS, GROMACS and HPCC takes on one rank.
   A first argument of "multiple" asks for MPI_THREAD_MULTIPLE.

   A call such as MPI_Wait needs others around it. So a round makes a batch of each call in turn, and reads the
   clock around each batch. The polls find nothing, as nearly all do in those applications. As in loops.c, bare and
   wrapped blocks alternate. Each pair of them gives a line for each call. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCKS = 201, ROUNDS = 50, BATCH = 8, POLLS = 64 };

#define FUNCTIONS(X)                                                                              \
    X(Send) X(Isend) X(Recv) X(Irecv) X(Sendrecv) X(Wait) X(Waitall) X(Test) X(Testany) X(Iprobe) \
    X(Barrier) X(Bcast) X(Reduce) X(Allreduce) X(Alltoall)
#define MEMBER(name) __typeof__(MPI_##name) *name;
#define WRAPPED(name) MPI_##name,
static struct mpi { FUNCTIONS(MEMBER) } wrapped = {FUNCTIONS(WRAPPED)}, bare;

#define NUMBER(name) name,
enum { FUNCTIONS(NUMBER) FUNCTION_COUNT };

static double seconds[FUNCTION_COUNT];
static int counts[FUNCTION_COUNT];

#define UNTIMED(count, name, ...) for (int i = 0; i < count; i++) mpi->name(__VA_ARGS__)
#define TIMED(count, name, ...)                \
    do {                                       \
        double start = MPI_Wtime();            \
        UNTIMED(count, name, __VA_ARGS__);     \
        seconds[name] += MPI_Wtime() - start;  \
        counts[name] += count;                 \
    } while (0)

static void play_round(const struct mpi *mpi, MPI_Comm comm) {
    static double in[BATCH], out;
    MPI_Request requests[BATCH], pairs[BATCH][2];
    int flag, index;

    TIMED(BATCH, Irecv, &in[i], 1, MPI_DOUBLE, 0, i, comm, &requests[i]);
    TIMED(POLLS, Test, &requests[0], &flag, MPI_STATUS_IGNORE);
    TIMED(POLLS, Testany, 2, requests, &index, &flag, MPI_STATUS_IGNORE);
    TIMED(POLLS, Iprobe, 0, BATCH, comm, &flag, MPI_STATUS_IGNORE);
    TIMED(BATCH, Send, &out, 1, MPI_DOUBLE, 0, i, comm);
    TIMED(BATCH, Wait, &requests[i], MPI_STATUS_IGNORE);

    UNTIMED(BATCH, Irecv, &in[i], 1, MPI_DOUBLE, 0, i, comm, &pairs[i][0]);
    TIMED(BATCH, Isend, &out, 1, MPI_DOUBLE, 0, i, comm, &pairs[i][1]);
    TIMED(BATCH, Waitall, 2, pairs[i], MPI_STATUSES_IGNORE);

    UNTIMED(BATCH, Isend, &out, 1, MPI_DOUBLE, 0, i, comm, &requests[i]);
    TIMED(BATCH, Recv, in, 1, MPI_DOUBLE, 0, i, comm, MPI_STATUS_IGNORE);
    mpi->Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    TIMED(BATCH, Sendrecv, &out, 1, MPI_DOUBLE, 0, i, in, 1, MPI_DOUBLE, 0, i, comm, MPI_STATUS_IGNORE);

    TIMED(BATCH, Barrier, comm);
    TIMED(BATCH, Bcast, in, 1, MPI_DOUBLE, 0, comm);
    TIMED(BATCH, Reduce, &out, in, 1, MPI_DOUBLE, MPI_SUM, 0, comm);
    TIMED(BATCH, Allreduce, &out, in, 1, MPI_DOUBLE, MPI_SUM, comm);
    TIMED(BATCH, Alltoall, &out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, comm);
}

static void time_block(const struct mpi *mpi, MPI_Comm comm, double *nanoseconds) {
    memset(seconds, 0, sizeof seconds);
    memset(counts, 0, sizeof counts);
    for (int round = 0; round < ROUNDS; round++) play_round(mpi, comm);
    /* To a tracer, a bare block is computing, and what it spends on that falls on the call before. */
    mpi->Barrier(comm);
    for (int name = 0; name < FUNCTION_COUNT; name++) nanoseconds[name] = seconds[name] * 1e9 / counts[name];
}

int main(int argc, char **argv) {
    static double plain[BLOCKS][FUNCTION_COUNT], traced[BLOCKS][FUNCTION_COUNT];
    void *library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return puts("This benchmark needs Open MPI.");
#define BARE(name) bare.name = dlsym(library, "PMPI_" #name);
    FUNCTIONS(BARE)
    int level = argc > 1 && !strcmp(argv[1], "multiple") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, level, &provided);
    if (provided < level) return puts("This MPI lacks the thread level.");
    sleep(atoi(argv[argc - 1]));
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int block = 0; block < BLOCKS; block++) {
        time_block(&bare, comm, plain[block]);
        time_block(&wrapped, comm, traced[block]);
    }
#define PRINT(name) printf("ns MPI_" #name " %f %f\n", plain[block][name], traced[block][name] - plain[block][name]);
    for (int block = 0; block < BLOCKS; block++) { FUNCTIONS(PRINT) }
    return MPI_Finalize();
}
