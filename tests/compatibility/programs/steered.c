/* A ring whose last rank works longest, steered by files in its folder: `slow` delays one iteration,
 * `hang` makes a deadlock, and `stop` ends it. It naps instead of computing, to suit a small machine. */
#include <mpi.h>
#include <unistd.h>

enum { GO, SLOW, HANG, STOP };

static int next_order(void) {
    if (!unlink("stop")) return STOP;
    if (!unlink("hang")) return HANG;
    return unlink("slow") ? GO : SLOW;
}

int main(int argc, char **argv) {
    int rank, size, found, order = GO;
    double out[8] = {0}, in[8];
    MPI_Comm pair;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &pair);
    while (order != STOP) {
        if (order == HANG && rank == 0) MPI_Recv(in, 8, MPI_DOUBLE, 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Isend(out, 8, MPI_DOUBLE, (rank + 1) % size, 7, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(in, 8, MPI_DOUBLE, (rank + size - 1) % size, 7, MPI_COMM_WORLD, &requests[1]);
        MPI_Iprobe(0, 8, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        usleep(rank < size - 1 ? 10000 : order == SLOW ? 1000000 : 40000);
        MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_DOUBLE, MPI_SUM, pair);
        if (rank == 0) order = next_order();
        MPI_Bcast(&order, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
