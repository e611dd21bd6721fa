/* Two ranks take turns at 8 ms and 4 ms, and then join a persistent allreduce. Needs MPI 4.
 * With the 8 ms bursts four times as fast, a step takes 4 ms. */
#include <mpi.h>

static void work(double ms) {
    for (double end = MPI_Wtime() + ms / 1e3; MPI_Wtime() < end;) {}
}

int main(int argc, char **argv) {
    int rank, out = 1, in;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce_init(&out, &in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 700; i++) {
        if ((i + rank) % 2) {
            work(8);
            MPI_Pcontrol(2); /* only ends the burst, so that each length has its own line */
        } else {
            work(4);
            MPI_Pcontrol(3);
        }
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    return MPI_Finalize();
}
