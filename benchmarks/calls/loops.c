/* Prints the nanoseconds that one MPI call takes in each loop: on one rank a mix of calls, the same under
   eight wrappers, two kinds of failed poll and a POSIX write; on two ranks a ping-pong (half a round trip).

   A shared machine's speed changes from one second to the next. So short blocks of calls alternate between
   the names that a tracer wraps and Open MPI's own functions, and the median of their differences counts. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BLOCKS = 201, REPEATS = 1000 };

#define FUNCTIONS(X) X(Irecv) X(Send) X(Recv) X(Wait) X(Allreduce) X(Iprobe) X(Test)
#define MEMBER(name) __typeof__(MPI_##name) *name;
#define WRAPPED(name) MPI_##name,
#define BARE(name) bare.name = dlsym(library, "PMPI_" #name);
static struct mpi { FUNCTIONS(MEMBER) __typeof__(pwrite) *write; } wrapped = {FUNCTIONS(WRAPPED) pwrite}, bare;

static int rank, file;
static volatile int depth;
static double in, out;
static MPI_Request pending;

static void calls(const struct mpi *mpi) {
    MPI_Request request;
    mpi->Irecv(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &request);
    mpi->Send(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    mpi->Wait(&request, MPI_STATUS_IGNORE);
    mpi->Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

#define WRAPPER(name, inner) __attribute__((noipa)) static void name(const struct mpi *mpi) { inner(mpi); depth = 0; }
WRAPPER(depth_1, calls) WRAPPER(depth_2, depth_1) WRAPPER(depth_3, depth_2) WRAPPER(depth_4, depth_3)
WRAPPER(depth_5, depth_4) WRAPPER(depth_6, depth_5) WRAPPER(depth_7, depth_6) WRAPPER(depth_8, depth_7)

static void write_a_byte(const struct mpi *mpi) { mpi->write(file, "x", 1, 0); }

static void iprobe(const struct mpi *mpi) {
    int found;
    mpi->Iprobe(0, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void test(const struct mpi *mpi) {
    int done;
    mpi->Test(&pending, &done, MPI_STATUS_IGNORE);
}

static void ping_pong(const struct mpi *mpi) {
    if (rank == 0) mpi->Send(&out, 1, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD);
    mpi->Recv(&in, 1, MPI_DOUBLE, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) mpi->Send(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
}

static double block(void (*body)(const struct mpi *), const struct mpi *mpi) {
    double start = MPI_Wtime();
    for (int i = 0; i < REPEATS; i++) body(mpi);
    return (MPI_Wtime() - start) * 1e9 / REPEATS;
}

static int by_value(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static double median(double *values) {
    qsort(values, BLOCKS, sizeof *values, by_value);
    return values[BLOCKS / 2];
}

static void measure(const char *name, void (*body)(const struct mpi *), int calls_in_body) {
    double plain[BLOCKS], added[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        plain[i] = block(body, &bare) / calls_in_body;
        added[i] = block(body, &wrapped) / calls_in_body - plain[i];
    }
    if (rank == 0) printf("ns %s %f %f\n", name, median(plain), median(added));
}

int main(int argc, char **argv) {
    void *library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return puts("This benchmark needs Open MPI.");
    FUNCTIONS(BARE)
    bare.write = dlsym(dlopen("libc.so.6", RTLD_LAZY), "pwrite");
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc > 1) sleep(atoi(argv[1]));
    if (size == 2) {
        measure("ping-pong", ping_pong, 2);
    } else {
        measure("call", calls, 4);
        measure("call-under-wrappers", depth_8, 4);
        file = open("/dev/shm", O_TMPFILE | O_WRONLY, 0600);
        measure("write", write_a_byte, 1);
        measure("failed-MPI_Iprobe", iprobe, 1);
        MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 3, MPI_COMM_WORLD, &pending);
        measure("failed-MPI_Test", test, 1);
        MPI_Send(&out, 1, MPI_DOUBLE, 0, 3, MPI_COMM_WORLD);
        MPI_Wait(&pending, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
