/* rebuilt NEW OLD STEP   Computes in solve. At that step it moves the file NEW over OLD, as a rebuild does.
 * With EDITED it is that later build, of which nothing runs. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef EDITED
#define solve never_ran
#line 500 "edited.c"
#endif

__attribute__((noinline)) void solve(void) {
    for (volatile long i = 0; i < 2000000; i++) continue;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int step = 0; step < 300; step++) {
        if (step == atoi(argv[3])) rename(argv[1], argv[2]);
        solve();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
