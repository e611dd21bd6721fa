#include "mpi/channels.h"

#include "process/memory.h"
#include "process/state.h"

enum { BUCKET_BITS = 12, NO_TAG = -1 };

static POOL(struct channel, 16384) channels;
static struct channel *buckets[1 << BUCKET_BITS];
static uint32_t *peer_rows; /* by world rank: its row in the shared table, plus one */

HOT struct channel **bucket_of(word handle, int rank, int tag) {
    return &buckets[slot_of(handle + ((uint64_t)rank << 32) + (uint32_t)tag, BUCKET_BITS)];
}

static COLD struct channel *add_channel(struct comm *comm, int rank, int tag) {
    if (rank < 0 || rank >= comm->shape.peers || comm->channels_full) return NULL;
    struct channel *channel = POOL_TAKE(channels), **bucket = bucket_of(comm->handle, rank, tag);
    if (!channel) {
        /* The communicator gets no more channels, even once there is room: they would miss the messages until then. */
        comm->channels_full = true;
        note(NOTE_CHANNELS_FULL);
        return NULL;
    }
    *channel = (struct channel){.handle = comm->listed && comm->kind == COMM && tag >= 0 ? comm->handle : NO_HANDLE,
                                .comm = comm,
                                .rank = rank,
                                .tag = tag,
                                .next = *bucket,
                                .sibling = comm->channels,
                                .about = {translate(comm, rank), tag, comm->id, UNKNOWN_ORDINAL}};
    return *bucket = comm->channels = channel;
}

struct channel *find_channel(struct comm *comm, int rank, int tag) {
    struct channel *channel = *bucket_of(comm->handle, rank, tag);
    while (likely(channel) && unlikely(channel->comm != comm || channel->rank != rank || channel->tag != tag))
        channel = channel->next;
    return likely(channel) ? channel : rank < 0 ? NULL : add_channel(comm, rank, tag);
}

struct channel *known_channel(word comm, int rank, int tag) {
    struct channel *channel = *bucket_of(comm, rank, tag);
    while (likely(channel) && unlikely(channel->handle != comm || channel->rank != rank || channel->tag != tag))
        channel = channel->next;
    return channel;
}

void drop_channels(struct comm *comm) {
    for (struct channel *channel = comm->channels; channel; channel = channel->sibling) {
        struct channel **link = bucket_of(comm->handle, channel->rank, channel->tag);
        while (*link != channel) link = &(*link)->next;
        *link = channel->next;
        POOL_GIVE(channels, channel);
    }
}

/* Translating a rank is slow, so the result is kept in a channel that has no tag. */
int world_rank(struct comm *comm, int rank) {
    if (rank < 0 || rank >= comm->shape.peers) return -1;
    if (comm->id == WORLD) return rank;
    const struct channel *channel = find_channel(comm, rank, NO_TAG);
    return channel ? channel->about.peer : translate(comm, rank);
}

bool open_peer_totals(void) { return (peer_rows = private_memory(header->size * sizeof *peer_rows)); }

__attribute__((noinline)) int64_t *add_peer_bytes(int peer, int64_t bytes) {
    if (peer < 0 || paused) return NULL;
    struct peer *totals = entries(&header->peers);
    if (unlikely(!peer_rows[peer])) {
        totals[header->peers.head].rank = peer;
        PUBLISH(header->peers.head, peer_rows[peer] = header->peers.head + 1);
    }
    int64_t *total = &totals[peer_rows[peer] - 1].bytes;
    *total += bytes;
    return total;
}
