#include "mpi/payload.h"

uint64_t known_types[1 << TYPE_BITS];
struct neighbours known_neighbours[1 << NEIGHBOUR_BITS];

__attribute__((noinline)) int64_t ask_size(word type) {
    int64_t bytes = 0;
    if (type != abi.type_null) mpi.Type_size_x(type, &bytes);
    if (!(type >> (64 - SIZE_BITS)) && !(bytes >> SIZE_BITS)) PUBLISH(*type_slot(type), type << SIZE_BITS | bytes);
    return bytes;
}

/* A grid has two places for each dimension: the neighbour below, then the one above. */
bool is_open_border(word comm, int place) {
    int sides[2];
    mpi.Cart_shift(comm, place / 2, 1, &sides[0], &sides[1]);
    return sides[place % 2] == abi.proc_null;
}

__attribute__((noinline)) struct neighbours ask_neighbours(word comm) {
    struct neighbours neighbours = {.comm = comm};
    int topology, dimensions, rank, in, weighted;
    mpi.Topo_test(comm, &topology);
    if ((neighbours.grid = topology == abi.cart)) {
        mpi.Cartdim_get(comm, &dimensions);
        neighbours.places = 2 * dimensions;
    } else if (topology == abi.graph) {
        mpi.Comm_rank(comm, &rank);
        mpi.Graph_neighbors_count(comm, rank, &neighbours.places);
    } else if (topology > 0) {
        mpi.Dist_graph_neighbors_count(comm, &in, &neighbours.places, &weighted);
    }
    neighbours.receivers = neighbours.places;
    for (int place = 0; neighbours.grid && place < neighbours.places; place++) {
        if (!is_open_border(comm, place)) continue;
        neighbours.receivers--;
        if (place < REMEMBERED_PLACES) neighbours.open |= 1ULL << place;
    }
    if (!threaded) *neighbours_slot(comm) = neighbours;
    return neighbours;
}
