/* Fills every stream of a trace. Each of 1,500 steps is a mark with a parallel region, a message and a write of 100 bytes. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

__attribute__((noinline)) static void solve(long size) {
#pragma omp parallel num_threads(1)
    for (volatile long i = 0; i < size; i++) continue;
}

int main(int argc, char **argv) {
    int rank;
    char out[100] = {0}, in[100];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int file = open(rank ? "second.out" : "first.out", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    for (int step = 0; step < 1500; step++) {
        MPI_Pcontrol(1, "step");
        solve(rank ? 6000000 : 3000000);
        MPI_Sendrecv(out, 100, MPI_BYTE, !rank, 0, in, 100, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (write(file, in, sizeof in) < 0) return 1;
        MPI_Pcontrol(-1, "step");
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
