/* The same arithmetic twice: `packed` on several numbers at once, and `scalar` on one. */
#include <mpi.h>

typedef double pair __attribute__((vector_size(16)));

#define WORK(x) for (int i = 0; i < 4000000; i++) x = (x * x * 0.25 + 0.5) * (x * 0.125 + 0.75) / (x + 2)

__attribute__((noipa)) static pair packed(pair x) { WORK(x); return x; }
__attribute__((noipa)) static double scalar(double x) { WORK(x); return x; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 15; step++) packed((pair){1, step}), scalar(step), MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
