/* One of the programs of a coupled model. All its ranks share WORK_MS of sleep in each step.

   component STEPS WORK_MS */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int *number, found, size;
    MPI_Comm own;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
    MPI_Comm_split(MPI_COMM_WORLD, *number, 0, &own);
    MPI_Comm_size(own, &size);
    for (int step = atoi(argv[1]); step; step--) {
        usleep(1000 * atoi(argv[2]) / size);
        MPI_Barrier(own);
        MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
