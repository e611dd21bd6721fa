/* The functions with which calls.txt works out a call's bytes. */
#pragma once

#include "mpi/comms.h"

struct counts {
    word array;
    size_t width;
};

/* Sizes that MPI has told us, kept until the type is freed. An entry is one word, so that threads need no lock: the
   handle, and below it the size. A type that does not fit is asked about each time. */
enum { TYPE_BITS = 6, SIZE_BITS = 16 };
extern uint64_t known_types[1 << TYPE_BITS];

HOT uint64_t *type_slot(word type) { return &known_types[slot_of(type, TYPE_BITS)]; }

/* False if MPI must be asked. */
HOT bool recall_size(int64_t count, word type, int64_t *bytes) {
    uint64_t known = OBSERVE(*type_slot(type));
    *bytes = count * (known % (1 << SIZE_BITS));
    return likely(known >> SIZE_BITS == type && count >= 0);
}

int64_t ask_size(word type);

/* With a count of 0, the type may be anything. */
HOT int64_t size(int64_t count, word type) {
    int64_t bytes;
    return count <= 0 ? 0 : recall_size(count, type, &bytes) ? bytes : count * ask_size(type);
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

/* A rank's outgoing neighbours. On a grid's open borders, some places hold MPI_PROC_NULL and get nothing. */
struct neighbours {
    word comm;
    int places, receivers;
    bool grid;
    uint64_t open; /* a bit for each of the first places, set if it holds MPI_PROC_NULL */
};

enum { NEIGHBOUR_BITS = 3, REMEMBERED_PLACES = 64 };
extern struct neighbours known_neighbours[1 << NEIGHBOUR_BITS];

HOT struct neighbours *neighbours_slot(word comm) { return &known_neighbours[slot_of(comm, NEIGHBOUR_BITS)]; }

struct neighbours ask_neighbours(word comm);
bool is_open_border(word comm, int place);

/* Kept like the sizes of types, until the communicator is freed. */
HOT struct neighbours neighbours_of(word comm) {
    const struct neighbours *known = neighbours_slot(comm);
    return known->comm == comm ? *known : ask_neighbours(comm);
}

HOT int outdegree(word comm) { return neighbours_of(comm).receivers; }

HOT bool receives(const struct neighbours *to, int place) {
    return place < REMEMBERED_PLACES ? !(to->open >> place & 1) : !to->grid || !is_open_border(to->comm, place);
}

static inline int64_t sum_to_neighbours(struct counts counts, word comm) {
    struct neighbours to = neighbours_of(comm);
    int64_t total = 0;
    for (int i = 0; i < to.places; i++) total += receives(&to, i) ? nth(counts, i) : 0;
    return total;
}

static inline int64_t sizes_to_neighbours(struct counts counts, word types, word comm) {
    struct neighbours to = neighbours_of(comm);
    int64_t total = 0;
    for (int i = 0; i < to.places; i++) total += receives(&to, i) ? size(nth(counts, i), handle_at(types, i)) : 0;
    return total;
}
