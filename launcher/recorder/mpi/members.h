/* What is kept of one communicator or window, and who its ranks are in the world. */
#pragma once

#include "mpi/abi.h"

enum kind { COMM, WINDOW };
enum { NO_RANK = INT32_MIN };

struct shape {
    int rank, size;
    int peers; /* the size of the group that ranks in calls refer to */
    bool inter;
};

struct comm {
    word handle;
    enum kind kind;
    uint32_t id;
    struct comm *next;
    struct shape shape;
    int place; /* this rank's number among all members, counting both groups of an intercommunicator */
    word peer_group;
    int references; /* one for the handle, and one for each operation on it */
    uint32_t collectives, children;
    struct channel *channels;
    bool listed, channels_full;

    /* The receives whose order still matters; see matching.c. */
    struct request *first, **end;
    int counted, doubts, posting; /* how many of them have a channel, are doubtful, and are just being posted */
    bool receives_lost;           /* their order is unknown from now on */
};

extern struct comm *world_comm;

struct shape shape_of(word comm);

/* The world rank of a group's or a communicator's `rank`; -1 for a process of another job, or for none. */
int in_world(word group, int rank);
int translate(const struct comm *, int rank);
