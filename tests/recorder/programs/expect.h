/* EXPECT(bytes, MPI_X(...)) makes a call on one line, and notes what a tracer must report for it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *truth;
static int rank;

#define EXPECT(bytes, call) (call, fprintf(truth, "%d %ld %s\n", __LINE__, (long)(bytes), #call))

static void open_truth(void) {
    char name[32];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    snprintf(name, sizeof name, "truth.%d", rank);
    truth = fopen(name, "w");
}
