#include "mpi/members.h"

struct comm *world_comm;

COLD struct shape shape_of(word comm) {
    struct shape shape;
    int inter;
    mpi.Comm_rank(comm, &shape.rank);
    mpi.Comm_size(comm, &shape.size);
    mpi.Comm_test_inter(comm, &inter);
    shape.peers = shape.size;
    if ((shape.inter = inter)) mpi.Comm_remote_size(comm, &shape.peers);
    return shape;
}

/* One rank at a time, and only when needed: some libraries take quadratic time over a whole group. */
int in_world(word group, int rank) {
    int translated = -1;
    mpi.Group_translate_ranks(group, 1, &rank, world_comm->peer_group, &translated);
    return translated < 0 ? -1 : translated;
}

__attribute__((noinline)) int translate(const struct comm *comm, int rank) {
    if (rank < 0 || rank >= comm->shape.peers) return -1;
    return comm == world_comm ? rank : in_world(comm->peer_group, rank);
}
