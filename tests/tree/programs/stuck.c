/* Ranks that wait, in the way that argv[1] names. Only "burst" ends by itself. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, value, done = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && !strcmp(argv[1], "burst")) {
        for (double start = MPI_Wtime(); MPI_Wtime() < start + 4;) continue;
    } else if (rank == 0 && !strcmp(argv[1], "receive")) {
        MPI_Recv(&value, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* receive */
    } else if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, &request);
        while (!done) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* spin, nap */
            if (!strcmp(argv[1], "nap")) usleep(5000);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD); /* the others */
    MPI_Finalize();
    return 0;
}
