/* traffic halo|pipeline|transpose STEPS: three ways to load a network. Work is sleep. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char out[1 << 20], in[1 << 20];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    for (int step = 0; step < atoi(argv[2]); step++) {
        if (!strcmp(argv[1], "halo")) {
            usleep(6000);
            MPI_Sendrecv(out, 200000, MPI_BYTE, next, 0, in, 200000, MPI_BYTE, last, 0, world, MPI_STATUS_IGNORE);
        } else if (!strcmp(argv[1], "pipeline")) {
            if (rank > 0) MPI_Recv(in, 60000, MPI_BYTE, last, 0, world, MPI_STATUS_IGNORE);
            usleep(2000);
            MPI_Send(out, 60000, MPI_BYTE, next, 0, world);
            if (rank == 0) MPI_Recv(in, 60000, MPI_BYTE, last, 0, world, MPI_STATUS_IGNORE);
        } else {
            usleep(15000);
            MPI_Alltoall(out, 600000 / size, MPI_BYTE, in, 600000 / size, MPI_BYTE, world);
        }
    }
    return MPI_Finalize();
}
