/* The messages of a channel go to receives in the order that these were posted, not completed.

   So a receive that names its source and tag takes the channel's next index when it is posted. That is
   final unless an earlier receive is doubtful: a wildcard, or one that is being cancelled. When a doubt
   is resolved, the later receives on its channel move up or down by one.

   A receive that completes behind a doubt is written without an ordinal, and stays on its communicator's
   list, with the doubt as its blocker. Once nothing blocks it, its event gets the ordinal. */
#include "mpi/requests.h"
#include "process/memory.h"

enum { MOST_BLOCKED = 4096 };

static int blocked;

HOT bool is_wildcard(const struct request *receive) {
    return receive->rank == abi.any_source || receive->tag == abi.any_tag;
}

static bool are_rivals(const struct request *one, const struct request *other) {
    return (one->rank == other->rank || one->rank == abi.any_source || other->rank == abi.any_source) &&
           (one->tag == other->tag || one->tag == abi.any_tag || other->tag == abi.any_tag);
}

HOT int32_t ordinal_of(const struct request *receive) {
    const struct channel *channel = receive->channel;
    bool known = channel && !channel->received_lost && !receive->comm->receives_lost && !receive->is.unsure;
    return likely(known) ? as_ordinal(receive->index) : UNKNOWN_ORDINAL;
}

int32_t expected_ordinal(const struct request *receive) {
    return unlikely(receive->comm->doubts) ? UNKNOWN_ORDINAL : ordinal_of(receive);
}

/* Moves the later receives on this one's channel, and returns how many there are. */
static __attribute__((noinline)) uint32_t shift_later(const struct request *receive, int by) {
    uint32_t count = 0;
    for (struct request *later = receive->comm->counted ? receive->later : NULL; later; later = later->later)
        if (later->channel == receive->channel) {
            later->index += by;
            count++;
        }
    return count;
}

HOT void join_channel(struct request *receive, int source, int tag) {
    struct channel *channel = receive->channel = find_channel(receive->comm, source, tag);
    if (unlikely(!channel)) {
        receive->about.peer = translate(receive->comm, source);
        receive->about.tag = tag;
        return;
    }
    receive->about = channel->about;
    receive->index = channel->received++;
    if (unlikely(receive->later)) receive->index -= shift_later(receive, 1);
    receive->comm->counted++;
}

/* When two threads post receives at once that could get the same message, MPI does not say which came first. */
static COLD void mark_overlaps(struct request *receive) {
    for (struct request *other = receive->comm->first; other; other = other->later)
        if (other->starter && other->starter != &this_thread && are_rivals(other, receive))
            other->is.unsure = receive->is.unsure = true;
}

void doubt_receive(struct request *receive) {
    receive->comm->doubts += !receive->is.doubtful;
    receive->is.doubtful = true;
}

void confirm_receive(struct request *receive) {
    receive->comm->posting -= receive->starter != NULL;
    receive->starter = NULL;
}

void link_receive(struct request *receive) {
    struct comm *comm = receive->comm;
    receive->blocker = receive->later = NULL;
    receive->link = comm->end;
    *comm->end = receive;
    comm->end = &receive->later;
}

void post_receive(struct request *receive) {
    struct comm *comm = receive->comm;
    receive->is.unsure = receive->is.blocking = false;
    if (unlikely(comm->posting++) && threaded) mark_overlaps(receive);
    receive->starter = &this_thread;
    link_receive(receive);
    if (likely(!is_wildcard(receive))) {
        join_channel(receive, receive->rank, receive->tag);
    } else {
        receive->channel = NULL;
        receive->about.peer = world_rank(comm, receive->rank);
        receive->about.tag = receive->tag == abi.any_tag ? -1 : receive->tag;
        doubt_receive(receive);
    }
    receive->about.ordinal = expected_ordinal(receive);
}

void unlink_receive(struct request *receive) {
    struct comm *comm = receive->comm;
    *receive->link = receive->later;
    *(receive->later ? &receive->later->link : &comm->end) = receive->link;
    comm->counted -= receive->channel != NULL;
}

static __attribute__((noinline)) struct request *find_blocker(const struct request *receive) {
    const struct channel *channel = receive->channel;
    if (!channel || channel->received_lost || receive->comm->receives_lost) return NULL;
    for (struct request *other = receive->comm->first; other != receive; other = other->later)
        if (other->is.doubtful && (other->rank == channel->rank || other->rank == abi.any_source) &&
            (other->tag == channel->tag || other->tag == abi.any_tag)) {
            other->is.blocking = true;
            return other;
        }
    return NULL;
}

/* Only its own thread may write to a ring. */
static void amend_event(const struct request *receive) {
    struct writer *writer = receive->writer;
    if (writer && writer == this_thread.writers[0] && writer->head - receive->event <= writer->mask)
        writer->events[receive->event & writer->mask].ordinal = ordinal_of(receive);
}

static __attribute__((noinline)) void resolve_doubt(struct request *doubt) {
    doubt->is.doubtful = false;
    doubt->comm->doubts--;
    for (struct request *next = doubt->is.blocking ? doubt->later : NULL, *receive; (receive = next);) {
        next = receive->later;
        if (receive->blocker != doubt || (receive->blocker = find_blocker(receive))) continue;
        amend_event(receive);
        unlink_receive(receive);
        drop_request(receive);
        blocked--;
    }
}

void identify_receive(struct request *receive, int source, int tag) {
    if (likely(!receive->is.doubtful)) return;
    if (is_wildcard(receive) && !receive->channel) join_channel(receive, source, tag);
    resolve_doubt(receive);
}

void match_receive(struct request *receive, int source, int tag) {
    identify_receive(receive, source, tag);
    if (unlikely(receive->comm->doubts)) receive->blocker = find_blocker(receive);
    receive->about.ordinal = unlikely(receive->blocker) ? UNKNOWN_ORDINAL : ordinal_of(receive);
}

/* A copy takes the place of a blocked receive, which is then free to go or to be started again. */
static COLD bool leave_copy(const struct request *receive) {
    struct request spare, *copy = new_request(&spare, blocked < MOST_BLOCKED, RECEIVING, receive->comm, 0, 0);
    if (copy == &spare) {
        drop_request(copy);
        receive->channel->received_lost = true;
        note(NOTE_REQUESTS_FULL);
        return false;
    }
    *copy = *receive;
    copy->is.pooled = true;
    *copy->link = copy;
    *(copy->later ? &copy->later->link : &copy->comm->end) = &copy->later;
    blocked++;
    return true;
}

void retire_receive(struct request *receive) {
    if (likely(!receive->blocker) || !leave_copy(receive)) unlink_receive(receive);
}

void withdraw_receive(struct request *receive) {
    if (receive->channel) {
        shift_later(receive, -1);
        receive->channel->received--;
    }
    if (receive->is.doubtful) resolve_doubt(receive);
    unlink_receive(receive);
}

void abandon_receive(struct request *receive) {
    if (receive->is.doubtful) {
        if (is_wildcard(receive)) receive->comm->receives_lost = true;
        else if (receive->channel) receive->channel->received_lost = true;
        resolve_doubt(receive);
    }
    unlink_receive(receive);
}
