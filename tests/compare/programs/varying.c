/* varying STEPS FACTOR: a solver paced by the clock. Its iterations take from 1 to 6 ms by design, times FACTOR. */
#include <math.h>
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int steps = atoi(argv[1]);
    for (int step = 0; step < steps; step++) {
        double along = (double)step / steps, residual = 1;
        double ms = 1 + 5 * fabs(cos(7 * along * along));
        for (double end = MPI_Wtime() + ms * atof(argv[2]) / 1e3; MPI_Wtime() < end;) {}
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
