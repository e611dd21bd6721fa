/* Two ranks swap large halos without blocking, after uneven work. Every seventh step has a reduction. */
#include <mpi.h>

int main(int argc, char **argv) {
    static char out[100000], in[100000];
    int rank, sum;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 300; step++) {
        MPI_Irecv(in, sizeof in, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, requests);
        for (double end = MPI_Wtime() + 1e-4 * (1 + (step + rank) % 3 + rank); MPI_Wtime() < end;) continue;
        MPI_Isend(out, sizeof out, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (step % 7 == 0) MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
