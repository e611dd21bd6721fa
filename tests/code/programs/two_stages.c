/* Two stages of 4 s, with different calls: the first computes in `assemble`, and the second in `solve`. */
#include <mpi.h>

#define WORK for (volatile int i = 0; i < 2000000; i++)

__attribute__((noipa)) static void assemble(void) { WORK; }
__attribute__((noipa)) static void solve(void) { WORK; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double start = MPI_Wtime(), sum = 0;
    while (MPI_Wtime() < start + 4) assemble(), MPI_Barrier(MPI_COMM_WORLD);
    while (MPI_Wtime() < start + 8) solve(), MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
