/* What differs between the families of MPI libraries, and the functions that the recorder calls itself. */
#pragma once

#include "system/base.h"

enum family { MPICH, OPEN_MPI, STANDARD_ABI };

struct abi {
    enum family family;
    word handle_mask;
    int handle_size, status_size;
    int source_at, tag_at, error_at; /* in a status, counted in ints */
    int any_source, any_tag, proc_null, root;
    int thread_multiple, cart, graph, error_in_status;
    word in_place, status_ignore;
    word world, self, comm_null, request_null, type_null, byte, no_op;
};

#define QUERIES(X)                                                          \
    X(Query_thread, int *)                                                  \
    X(Comm_get_parent, word *)                                              \
    X(Comm_rank, word, int *)                                               \
    X(Comm_size, word, int *)                                               \
    X(Comm_test_inter, word, int *)                                         \
    X(Comm_remote_size, word, int *)                                        \
    X(Comm_group, word, word *)                                             \
    X(Comm_remote_group, word, word *)                                      \
    X(Group_translate_ranks, word, int, const int *, word, int *)           \
    X(Group_size, word, int *)                                              \
    X(Group_free, word *)                                                   \
    X(Type_size_x, word, int64_t *)                                         \
    X(Get_elements_x, const void *, word, int64_t *)                        \
    X(Test_cancelled, const void *, int *)                                  \
    X(Topo_test, word, int *)                                               \
    X(Cartdim_get, word, int *)                                             \
    X(Cart_shift, word, int, int, int *, int *)                             \
    X(Graph_neighbors_count, word, int, int *)                              \
    X(Dist_graph_neighbors_count, word, int *, int *, int *)

#define DECLARE_QUERY(name, ...) int (*name)(__VA_ARGS__);
extern struct queries { QUERIES(DECLARE_QUERY) } mpi;
extern struct abi abi;

/* Fills in `abi` and `mpi`, and the first line of what the library says of itself. False if it is unknown. */
bool recognise_mpi(char *description, size_t size);

#define LARGEST_STATUS 32
typedef int status_room[LARGEST_STATUS / sizeof(int)] __attribute__((aligned(8)));

/* A 32-bit handle arrives in a word whose upper half is undefined. */
HOT word as_handle(word argument) { return argument & abi.handle_mask; }

HOT word handle_at(word array, int index) {
    return abi.handle_size == 4 ? ((const uint32_t *)array)[index] : ((const word *)array)[index];
}

HOT int status_source(const int *status) { return status[abi.source_at]; }
HOT int status_tag(const int *status) { return status[abi.tag_at]; }
HOT int status_error(const int *status) { return status[abi.error_at]; }

HOT int64_t status_bytes(const int *status) {
    int64_t stored;
    if (abi.family == OPEN_MPI) return memcpy(&stored, status + 4, sizeof stored), stored;
    if (likely(abi.family == MPICH)) return (uint32_t)status[0] | (int64_t)((uint32_t)status[1] >> 1) << 32;
    int64_t told = 0;
    mpi.Get_elements_x(status, abi.byte, &told);
    return told;
}

/* The status that the call will fill: the caller's, or `ours` in place of MPI_STATUS_IGNORE. */
HOT const int *want_status(word *argument, void *ours) {
    if (*argument == abi.status_ignore) *argument = (word)ours;
    return (const int *)*argument;
}
