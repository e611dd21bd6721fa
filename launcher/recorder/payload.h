/* The words that calls.txt works out bytes with. */
#pragma once

#include "comms.h"

struct counts {
    word array;
    size_t width;
};

/* Sizes that MPI has told us, kept until the type is freed; but only where calls do not overlap. */
enum { TYPE_BITS = 6 };
extern struct known_type {
    word handle;
    int64_t size;
} known_types[1 << TYPE_BITS];

HOT struct known_type *type_slot(word type) { return &known_types[slot_of(type, TYPE_BITS)]; }

/* With a count of 0, the type may be anything. */
HOT int64_t size(int64_t count, word type) {
    struct known_type *known = type_slot(type);
    if (count <= 0 || type == abi.type_null) return 0;
    if (known->handle == type) return count * known->size;
    int64_t each = 0;
    mpi.Type_size_x(type, &each);
    if (!threaded) *known = (struct known_type){type, each};
    return count * each;
}

static inline int64_t nth(struct counts counts, int index) {
    return counts.width == sizeof(int) ? ((const int *)counts.array)[index] : ((const int64_t *)counts.array)[index];
}

static inline int64_t sum(struct counts counts, int length) {
    int64_t total = 0;
    for (int i = 0; i < length; i++) total += nth(counts, i);
    return total;
}

static inline int64_t sizes(struct counts counts, word types, int length) {
    int64_t total = 0;
    for (int i = 0; i < length; i++) total += size(nth(counts, i), handle_at(types, i));
    return total;
}

static inline bool in_place(word buffer) { return buffer == abi.in_place; }
static inline bool no_op(word op) { return op == abi.no_op; }

/* Whether this rank gives data out as the root, and whether it hands data in to the root. */
static inline bool from_root(const struct shape *on, int root) { return root == (on->inter ? abi.root : on->rank); }
static inline bool to_root(const struct shape *on, int root) { return !on->inter || root >= 0; }

/* How many neighbours this rank sends to. */
static inline int outdegree(word comm) {
    int topology, rank, in, out = 0, weighted;
    mpi.Topo_test(comm, &topology);
    if (topology == abi.cart) {
        mpi.Cartdim_get(comm, &out);
        return 2 * out;
    }
    if (topology == abi.graph) {
        mpi.Comm_rank(comm, &rank);
        mpi.Graph_neighbors_count(comm, rank, &out);
    } else if (topology > 0) {
        mpi.Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    }
    return out;
}
