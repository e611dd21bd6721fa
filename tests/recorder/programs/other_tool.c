/* Another PMPI tool, preloaded beside the recorder. */
#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Finalize(void) {
    printf("the other tool saw %d barriers\n", barriers);
    PMPI_Exscan(MPI_IN_PLACE, &barriers, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF); /* tools gather their results here */
    return PMPI_Finalize();
}
