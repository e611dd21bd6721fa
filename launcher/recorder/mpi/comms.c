#include "mpi/comms.h"

#include "process/memory.h"

enum { BUCKET_BITS = 8 };

bool tables_busy;

static POOL(struct comm, 4096) comms;
static struct comm *buckets[1 << BUCKET_BITS];
static struct comm foreign = {.references = 1, .channels_full = true, .end = &foreign.first, .receives_lost = true};

struct comm *find_comm(enum kind kind, word handle) {
    if (kind == COMM && likely(handle == abi.world && world_comm)) return world_comm;
    struct comm *comm = buckets[slot_of(handle, BUCKET_BITS)];
    while (comm && (comm->handle != handle || comm->kind != kind)) comm = comm->next;
    return comm ?: &foreign;
}

static COLD void free_comm(struct comm *comm) {
    drop_channels(comm);
    if (comm->peer_group) mpi.Group_free(&comm->peer_group);
    POOL_GIVE(comms, comm);
}

void drop_comm(struct comm *comm) {
    if (unlikely(!--comm->references)) free_comm(comm);
}

void unlist_comm(struct comm *comm) {
    if (!comm->listed) return;
    struct comm **link = &buckets[slot_of(comm->handle, BUCKET_BITS)];
    while (*link != comm) link = &(*link)->next;
    *link = comm->next;
    comm->listed = false;
    for (struct channel *channel = comm->channels; channel; channel = channel->sibling) channel->handle = NO_HANDLE;
    drop_comm(comm);
}

uint32_t publish_comm(uint64_t hash, int size, int rank) {
    uint32_t id = world_comm && !world_comm->id ? WORLD : WORLD + 1 + hash % (UINT32_MAX - WORLD);
    int count = header->communicator_count;
    if (count == MAX_COMMUNICATORS) {
        note(NOTE_COMMUNICATORS_FULL);
        return id;
    }
    header->communicators[count] = (struct communicator){id, size, rank};
    PUBLISH(header->communicator_count, count + 1);
    return id;
}

static struct comm *add_comm(enum kind kind, word handle, word like) {
    unlist_comm(find_comm(kind, handle));
    struct comm *comm = POOL_TAKE(comms), **bucket = &buckets[slot_of(handle, BUCKET_BITS)];
    if (!comm) {
        note(NOTE_COMMUNICATORS_FULL);
        return NULL;
    }
    *comm = (struct comm){
        .handle = handle, .kind = kind, .next = *bucket, .shape = shape_of(like), .references = 1, .listed = true};
    comm->place = comm->shape.rank;
    comm->end = &comm->first;
    (comm->shape.inter ? mpi.Comm_remote_group : mpi.Comm_group)(like, &comm->peer_group);
    return *bucket = comm;
}

static uint64_t hash_group(word group, int size, bool whole) {
    uint64_t hash = mix(0, size);
    for (int rank = 0; rank < (whole ? size : 1); rank++) hash = mix(hash, in_world(group, rank));
    return hash;
}

/* A hash of the members that all of them agree on: of every member if `whole`, and otherwise of the first. Both groups
   of an intercommunicator count, and the one with the lower hash comes first in `place`. */
static uint64_t hash_members(struct comm *comm, word like, bool whole) {
    uint64_t peers = hash_group(comm->peer_group, comm->shape.peers, whole);
    if (!comm->shape.inter) return peers;
    word group = 0;
    mpi.Comm_group(like, &group);
    uint64_t ours = hash_group(group, comm->shape.size, whole);
    mpi.Group_free(&group);
    if (ours > peers) comm->place += comm->shape.peers;
    return ours + peers;
}

static int member_count(const struct comm *comm) { return comm->shape.size + comm->shape.inter * comm->shape.peers; }

/* The communicators that one call makes have no member in common, so their first members tell them apart. */
void add_child(const struct comm *parent, uint32_t birth, enum kind kind, word handle, word like) {
    struct comm *comm = parent->id ? add_comm(kind, handle, like) : NULL;
    if (!comm) return;
    uint64_t members = hash_members(comm, like, false);
    comm->id = publish_comm(mix(mix(parent->id, birth), members), member_count(comm), comm->place);
}

void add_joined(word handle, int tag) {
    struct comm *comm = add_comm(COMM, handle, handle);
    if (!comm) return;
    uint64_t members = mix(hash_members(comm, handle, true), tag);
    /* How often these members have joined is counted on a channel that no message has: its tag is negative. */
    struct channel *births = find_channel(world_comm, header->rank, (int)(members | 1u << 31) & ~0xf);
    if (births) comm->id = publish_comm(mix(members, births->sent++), member_count(comm), comm->place);
    else unlist_comm(comm);
}

uint32_t derive_id(const struct comm *parent, uint32_t birth) {
    return parent->id ? publish_comm(mix(parent->id, birth), member_count(parent), parent->place) : 0;
}

bool open_comms(void) {
    world_comm = add_comm(COMM, abi.world, abi.world);
    world_comm->id = publish_comm(0, world_comm->shape.size, world_comm->shape.rank);
    add_child(world_comm, world_comm->children++, COMM, abi.self, abi.self);
    return open_peer_totals();
}

/* Some libraries report the groups that are left at MPI_Finalize as leaks. */
void close_comms(void) {
    hold();
    for (struct comm *comm = comms.items; comm < comms.items + comms.used; comm++)
        if (comm->references) mpi.Group_free(&comm->peer_group);
    release();
}
