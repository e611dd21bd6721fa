/* Communicators and windows, and the channels on them that messages are counted by.
   These tables and the requests' belong to the process, so they are used between `hold` and `release`. */
#pragma once

#include "abi.h"
#include "call.h"

enum kind { COMM, WINDOW };
enum { NO_RANK = INT32_MIN };
#define NO_HANDLE ((word)-1)

struct shape {
    int rank, size;
    int peers; /* the size of the group that ranks in calls refer to */
    bool inter;
};

struct channel {
    word handle; /* its communicator's, while the application has that */
    int rank, tag;
    struct comm *comm;
    int64_t *total; /* of bytes sent to the peer, once a send has found it */
    uint32_t id;
    struct channel *next, *sibling;
    const void *sender; /* the thread that sent last */
    int32_t peer;
    uint32_t sent, received;
    uint16_t sending; /* sends whose calls have not returned */
    bool overlapped;  /* they are from several threads */
    bool sent_lost, received_lost;
};

struct comm {
    word handle;
    enum kind kind;
    uint32_t id;
    struct comm *next;
    struct shape shape;
    int place; /* among all members, of both groups */
    word peer_group;
    int references; /* one for the handle, and one for each operation on it */
    uint32_t collectives, children;
    struct channel *channels;
    bool listed, channels_full;

    /* The receives whose order still matters; see matching.c. */
    struct request *first, *last;
    int counted, doubts, posting;
    bool receives_lost;
};

/* Only MPI_THREAD_MULTIPLE lets calls overlap. The lock is never held while MPI communicates. */
extern bool threaded, tables_busy;
HOT void hold(void) { if (threaded) lock(&tables_busy); }
HOT void release(void) { if (threaded) unlock(&tables_busy); }

HOT int32_t as_ordinal(uint32_t count) { return count & INT32_MAX; }

bool open_comms(void);
void close_comms(void);

/* Never NULL: a handle that we did not see being made gets a stand-in with id 0 and no peers. */
struct comm *find_comm(enum kind, word handle);
void drop_comm(struct comm *);

/* The application has freed the handle. */
void unlist_comm(struct comm *);

struct shape shape_of(word comm);

/* Registers `handle`, with the members of the communicator `like`. It is the parent's child number `birth`. */
void add_child(const struct comm *parent, uint32_t birth, enum kind, word handle, word like);

/* Registers a communicator that only its own members took part in making. */
void add_joined(word handle, int tag);

/* An id for something else that all of the parent's members make, in the same order. */
uint32_t derive_id(const struct comm *parent, uint32_t birth);

/* -1 for a process that is not in this job's world, or for no process. */
int translate(const struct comm *, int rank);

/* channels.c */

/* NULL if `rank` is not a peer or there is no room. */
struct channel *find_channel(struct comm *, int rank, int tag);
struct channel *known_channel(word comm, int rank, int tag);
void drop_channels(struct comm *);
int world_rank(struct comm *, int rank);
bool open_peer_totals(void);

/* Returns the total that it added to, if any. */
int64_t *add_peer_bytes(int peer, int64_t bytes);
