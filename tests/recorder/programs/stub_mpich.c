/* With -DLIBRARY, just enough of a one-rank MPICH for the recorder to start. Without, a program that uses it. */
#include <stdio.h>
#include <stdlib.h>

#ifdef LIBRARY
#define ANSWERS(name, type, value) int PMPI_##name(int handle, type *answer) { *answer = value; return 0; }
#define UNUSED(name) int PMPI_##name(void) { abort(); }

ANSWERS(Comm_rank, int, 0) ANSWERS(Comm_size, int, 1) ANSWERS(Comm_test_inter, int, 0)
ANSWERS(Comm_group, int, 1) ANSWERS(Type_size_x, long, 4)
UNUSED(Comm_remote_size) UNUSED(Comm_remote_group) UNUSED(Get_elements_x) UNUSED(Test_cancelled) UNUSED(Topo_test)
UNUSED(Cartdim_get) UNUSED(Cart_shift) UNUSED(Graph_neighbors_count) UNUSED(Dist_graph_neighbors_count)

int PMPI_Get_library_version(char *text, int *length) { return !(*length = sprintf(text, "MPICH stub")); }
int PMPI_Query_thread(int *level) { return *level = 0; }
int PMPI_Comm_get_parent(int *parent) { return !(*parent = 0x04000000); }
int PMPI_Group_translate_ranks(int from, int count, const int *ranks, int to, int *found) { return *found = 0; }
int PMPI_Group_free(int *group) { return 0; }
int PMPI_Group_size(int group, int *size) { return *size = 0; }
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Send(void *buffer, int count, int type, int dest, int tag, int comm) { return count != 3 || tag != 5; }
int MPI_Finalize(void) { return 0; }
#else
static __attribute__((noinline, noclone)) void helper(int bytes) {
    char room[bytes];
    if (MPI_Send(room, 3, 0x4c000405, 0, 5, 0x44000000)) abort();
}

int main(void) {
    MPI_Init(NULL, NULL);
    for (volatile int i = 1; i <= 5; i++) {
        helper(100 * i);
        helper(16);
    }
    return MPI_Finalize();
}
#endif
