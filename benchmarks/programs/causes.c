/* Programs for two ranks, paced by the clock, with one cause each. Rank 0 prints the seconds that it ran.
 *
 *   causes SHAPE
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int rank;
static double token;

static void work(double ms) {
    for (double end = MPI_Wtime() + ms / 1e3; MPI_Wtime() < end;) {}
}

#define SUM(comm) MPI_Allreduce(MPI_IN_PLACE, &token, 1, MPI_DOUBLE, MPI_SUM, comm)
#define KERNEL work(rank ? 0.5 : 1.5), SUM(MPI_COMM_WORLD);
#define FIVE_KERNELS KERNEL KERNEL KERNEL KERNEL KERNEL

/* Rank 0 has three times the cells, in 20 kernels: 4.5 s, of which balancing saves 1.5. */
static void spread(void) {
    for (int i = 0; i < 150; i++) {
        FIVE_KERNELS
        FIVE_KERNELS
        FIVE_KERNELS
        FIVE_KERNELS
    }
}

/* Three tasks in two pools, which meet on a copy of the world: 4.8 s, of which balancing saves 1.2. */
static void pools(void) {
    MPI_Comm pool, world;
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &pool);
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    for (int i = 0; i < 60; i++) {
        for (int part = 0; part < (rank ? 4 : 8); part++) {
            work(6);
            MPI_Bcast(&token, 1, MPI_DOUBLE, 0, pool);
            work(4);
            SUM(pool);
        }
        MPI_Barrier(world);
    }
}

static void even(int iterations) {
    for (int i = 0; i < iterations; i++) {
        work(10);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* Every 100 iterations of 4 ms, the last rank alone works for 200 ms: 4.8 s, of which that is 1.6. */
static void output(void) {
    for (int i = 1; i <= 800; i++) {
        work(4);
        SUM(MPI_COMM_WORLD);
        if (rank && i % 100 == 0) work(200);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = MPI_Wtime();
    if (!strcmp(argv[1], "spread")) spread();
    if (!strcmp(argv[1], "pools")) pools();
    if (!strcmp(argv[1], "output")) output();
    if (!strcmp(argv[1], "start")) { /* 4.5 s, of which sharing the start saves 1 */
        if (rank == 0) work(2000);
        MPI_Bcast(&token, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        even(250);
    }
    if (!strcmp(argv[1], "end")) { /* likewise */
        even(250);
        if (rank == 0) work(2000);
    }
    if (rank == 0) printf("%f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
