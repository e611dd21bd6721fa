/* A kernel that is compiled for its problem's size, as a code generator makes them. Whatever DOUBLES is, its call of
   MPI has the same address, and only the size of its frame differs. It returns 1. */
#include <mpi.h>

double step(void) {
    double field[DOUBLES];
    for (int i = 0; i < DOUBLES; i++) field[i] = 1;
    MPI_Send(field, DOUBLES, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_SELF);
    return field[0];
}
