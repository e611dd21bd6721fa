/* Open MPI 6's shape: with -DHANDLES the library that holds the handles, and with -DLIBRARY just enough of a
   one-rank MPI above it for the recorder to start. With neither, a program that uses them. */
#include <stdio.h>
#include <stdlib.h>

#ifdef HANDLES
long ompi_mpi_comm_world, ompi_mpi_comm_self, ompi_mpi_comm_null, ompi_request_null, ompi_mpi_datatype_null,
    ompi_mpi_byte, ompi_mpi_op_no_op;
#else
extern long ompi_mpi_comm_world, ompi_mpi_comm_self, ompi_mpi_comm_null;
#ifdef LIBRARY
#define ANSWERS(name, type, value) int PMPI_##name(void *comm, type *answer) { *answer = value; return check(comm); }
#define UNUSED(name) int PMPI_##name(void) { abort(); }

static int check(void *comm) { return comm == &ompi_mpi_comm_world || comm == &ompi_mpi_comm_self ? 0 : (abort(), 1); }

ANSWERS(Comm_rank, int, 0) ANSWERS(Comm_size, int, 1) ANSWERS(Comm_test_inter, int, 0) ANSWERS(Comm_group, long, 1)
UNUSED(Type_size_x) UNUSED(Comm_remote_size) UNUSED(Comm_remote_group) UNUSED(Get_elements_x) UNUSED(Test_cancelled)
UNUSED(Topo_test) UNUSED(Cartdim_get) UNUSED(Cart_shift) UNUSED(Graph_neighbors_count) UNUSED(Dist_graph_neighbors_count)

int PMPI_Get_library_version(char *text, int *length) { return !(*length = sprintf(text, "Open MPI v6.0.0")); }
int PMPI_Query_thread(int *level) { return *level = 0; }
int PMPI_Comm_get_parent(void **parent) { return !(*parent = &ompi_mpi_comm_null); }
int PMPI_Group_translate_ranks(long from, int count, const int *ranks, long to, int *found) { return *found = 0; }
int PMPI_Group_free(long *group) { return 0; }
int PMPI_Group_size(long group, int *size) { return *size = 0; }
int PMPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Barrier(void *comm) { return check(comm); }
int MPI_Finalize(void) { return 0; }
#else
int MPI_Init(int *, char ***), MPI_Barrier(void *), MPI_Finalize(void);

int main(void) { return MPI_Init(NULL, NULL) || MPI_Barrier(&ompi_mpi_comm_world) || MPI_Finalize(); }
#endif
#endif
