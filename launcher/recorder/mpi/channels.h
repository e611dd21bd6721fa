/* Messages are counted by channel: a communicator, a peer and a tag. */
#pragma once

#include "core/call.h"
#include "mpi/members.h"

#define NO_HANDLE ((word)-1)

struct channel {
    word handle; /* its communicator's, or NO_HANDLE once the application has freed that */
    int rank, tag;
    struct comm *comm;
    int64_t *total; /* of bytes sent to the peer, once a send has found it */
    struct envelope about; /* of its messages, without an ordinal */
    struct channel *next, *sibling;
    const void *sender; /* the thread that sent last */
    uint32_t sent, received;
    uint16_t sending; /* sends whose calls have not returned */
    bool overlapped;  /* those sends are from several threads */
    bool sent_lost, received_lost; /* the count can no longer be trusted, so messages get no ordinal */
};

/* NULL if `rank` is not a peer or there is no room. */
struct channel *find_channel(struct comm *, int rank, int tag);
/* By the communicator's handle, and without adding a channel. */
struct channel *known_channel(word comm, int rank, int tag);
void drop_channels(struct comm *);
int world_rank(struct comm *, int rank);
bool open_peer_totals(void);

/* Returns the total that it added to, if any. */
int64_t *add_peer_bytes(int peer, int64_t bytes);
