/* An operation from its start to its completion. Blocking calls have one too, for their own length. */
#pragma once

#include "mpi/comms.h"

enum purpose {
    SENDING,
    RECEIVING,
    COLLECTING,
    OTHER,
};

struct request {
    struct request *next, *previous; /* a ring of those whose handles share a bucket, oldest first */
    struct request **bucket;
    word handle, address;
    int64_t made;          /* when the call that returned the handle ended */
    struct writer *writer; /* with `event`, where it was last written about */
    int64_t event, bytes;
    struct comm *comm;
    struct channel *channel;
    const void *starter;     /* the thread that is inside the call that starts it */
    struct request *partner; /* MPI_Isendrecv's send */
    struct envelope about;
    int rank, tag; /* as the application gave them */
    uint32_t index; /* on its channel, as far as is known; a persistent collective's count of starts */
    uint8_t purpose, flags;
    struct request_state {
        bool pooled : 1, persistent : 1, active : 1, cancelled : 1;
        bool unsure : 1;   /* another thread posted a receive for the same messages at the same time */
        bool doubtful : 1; /* it may yet turn out to be on another channel, or on none */
        bool blocking : 1; /* it is some receive's `blocker` */
    } is;
    struct request *later, **link, *blocker; /* see matching.c; `link` is what points to it */
};

/* A request from the pool if it is `lasting`, which means that it outlives the call. Otherwise, or if the pool is empty,
   the caller's `spare` is used. That may be NULL if `has_spare_request` is true. Takes a reference to the communicator. */
struct request *new_request(struct request *spare, bool lasting, enum purpose, struct comm *, int rank, int tag);
bool has_spare_request(void);
void drop_request(struct request *);

/* Files the request under the handle that the call has stored at `address`. False for a spare. */
bool file_request(struct request *, const struct call *, word address);
void unfile_request(struct request *);

/* The request that `handle`, read from `address`, meant at the time `when`; or NULL. */
struct request *find_request(int64_t when, word handle, word address);

HOT word request_argument(const struct call *call) { return call->args[call->function->arity - 1]; }

/* operations.c: each step of an operation, whichever call takes it. Some are told the request's purpose, so that
   a caller that knows it has only that branch inlined. */

/* Before the call that starts it: takes its place in the order. */
void start_operation(struct request *, enum purpose);

/* After that call, which failed unless `ok`: emits its event. A blocking receive has none yet. */
void report_start(struct call *, struct request *, enum purpose, bool ok);

/* Emits its completion. `status` is NULL if it cannot be trusted. A request that is not persistent is gone. */
void finish_operation(struct call *, struct request *, const int *status);

/* Gives up on one whose end we shall not see. */
void abandon_operation(struct request *);

/* MPI has freed a filed request. */
void forget_operation(struct request *);

/* After the call that made it: finishes a blocking operation, and files any other. */
void conclude(struct call *, struct request *, enum purpose, bool ok, const int *status);

/* matching.c: which message of its channel a receive gets. */

void link_receive(struct request *);
void unlink_receive(struct request *);
void post_receive(struct request *);

/* The call that posted it has returned. */
void confirm_receive(struct request *);
void doubt_receive(struct request *);

/* The ordinal of the message that a pending receive waits for, if nothing is in doubt. */
int32_t expected_ordinal(const struct request *);

/* It has got a message from `source` with `tag`, so it is no longer in doubt. */
void identify_receive(struct request *, int source, int tag);

/* The same, as it completes: `about` becomes that message's. */
void match_receive(struct request *, int source, int tag);

/* Ends a matched receive, whose latest event is where its ordinal belongs. */
void retire_receive(struct request *);

/* It was cancelled, or was a probe that found nothing. */
void withdraw_receive(struct request *);

void abandon_receive(struct request *);
