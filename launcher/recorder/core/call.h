/* The life of one MPI call: enter, run the real function, emit events, leave.
   Around a short burst none of this allocates or makes a system call.

   A burst is the computation between two calls. A poll is a call that may find nothing, such as MPI_Test. A run of
   failed polls is folded into one event.

   Polls have all of this inlined into their wrappers, where `struct call` lives in registers. It would have to be in
   memory if any COLD function were given a pointer to it. */
#pragma once

#include "code/unwind.h"
#include "core/binding.h"
#include "core/bursts.h"
#include "core/writer.h"
#include "system/clock.h"

struct call;
struct shape;

enum form { BLOCKING, IMMEDIATE, PERSISTENT };

/* One line of calls.txt, in one of its forms. A request, if there is one, is the last argument. */
extern const struct function {
    int (*record)(struct call *);
    int64_t (*payload)(const struct call *, const struct shape *);
    uint16_t classic; /* the number of its form without large counts, under whose name it is counted */
    uint8_t arity, form;
    bool poll, enters_itself; /* the latter is marked `own` in calls.txt */
} functions[CALLS];

struct call {
    word *args;
    const struct function *function;
    void *const *real;
    struct frame frame;
    struct writer *writer;
    struct edge *edge;
    int64_t start, end, gap;
    unsigned site;
    uint8_t flags; /* for its next event */
    bool emitted;
    bool repeats_poll; /* it is a poll that follows a failed one, and came through `quick_poll` */
};

/* The peer, tag and communicator of an event, and its message's or collective's number in their order. */
struct envelope {
    int32_t peer, tag;
    uint32_t comm;
    int32_t ordinal;
};
#define NO_ENVELOPE ((struct envelope){-1, -1, 0, UNKNOWN_ORDINAL})

enum { FEW_ARGUMENTS = 7, MOST_ARGUMENTS = 13 };

#define ARGUMENTS(arity, ...) (word[arity <= FEW_ARGUMENTS ? FEW_ARGUMENTS : MOST_ARGUMENTS]){__VA_ARGS__}
#define CALLER (word)__builtin_return_address(0), (word)__builtin_dwarf_cfa(), *(word *)__builtin_frame_address(0)

/* What every wrapper calls, unless mpi/quick.h has dealt with its call. */
int intercept(const struct function *, void *const *real, word *args, word pc, word sp, word fp);

/* False if the call is to be passed on unrecorded. `intercept` calls this, unless the function `enters_itself`. */
bool enter(struct call *);

/* Closes the burst before the call. */
HOT void enter_at(struct call *call, struct writer *writer, const struct route *route) {
    call->writer = writer;
    call->site = route->site;
    call->edge = route->edge;
    call->emitted = false;
    call->flags = 0;
    call->repeats_poll = false;
    call->gap = call->start - writer->last_end;
    /* Cores' counters can differ by a few ticks, so a gap can be negative. */
    if (unlikely((uint64_t)call->gap >= (uint64_t)long_burst)) {
        if (call->gap > 0) record_burst(writer, call->start, call->site);
        else call->start = writer->last_end, call->gap = 0;
    }
    if (!call->function->poll && unlikely(writer->polling)) stop_polling(writer);
    call->edge->count++;
    call->edge->burst_ticks += call->gap;
}

/* Calls the real function. Surplus arguments are harmless on both architectures. */
HOT int forward(const struct call *call) {
    const word *a = call->args;
    int (*real)(word, ...) = *call->real;
    if (call->function->arity < FEW_ARGUMENTS) return real(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (call->function->arity == FEW_ARGUMENTS) return real(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    return real(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

/* Whether this call continues a run of failed polls. The thread's `now` then stays as the first of them wrote it. */
HOT bool still_polling(const struct call *call) {
    return call->repeats_poll || (call->function->poll && call->writer->polling);
}

/* Fills in the record at the head of the ring, without publishing it. */
HOT void draft_event(const struct call *call, int op, struct envelope about, int64_t bytes, uint32_t link) {
    struct event *event = call->writer->slot;
    event->bytes = bytes;
    event->between = 0;
    event->site = call->site;
    event->op = op;
    event->flags = call->flags | (call->emitted ? FLAG_EXTRA : 0);
    event->peer = about.peer;
    event->tag = about.tag;
    event->comm = about.comm;
    event->ordinal = about.ordinal;
    event->link = link;
    event->count = 1;
    event->occurrence = call->writer->sites[call->site].occurrences;
    /* With a start and no end, the record at the head tells the agent which call the thread is in. */
    PUBLISH(event->start, call->start);
    PUBLISH(event->end, call->end);
}

/* Shows the agent what the thread is about to wait for, then calls and times the real function. */
HOT int run(struct call *call, struct envelope about) {
    call->end = 0;
    if (!call->function->poll) {
        draft_event(call, OP_NONE, about, 0, 0);
    } else if (!still_polling(call)) {
        struct now *now = &call->writer->shared->now;
        *now = (struct now){0, call->start, call->site, about.peer, about.tag, about.comm, about.ordinal};
        PUBLISH(now->since, call->start);
    }
    int result = forward(call);
    call->end = call->repeats_poll ? counter() : ticks();
    if (unlikely(call->end < call->start)) call->end = call->start;
    return result;
}

HOT uint32_t records_back(const struct writer *writer, int64_t number) {
    return writer->head - number > UINT32_MAX ? 0 : writer->head - number;
}

/* Writes one event, and returns its sequence number. `began` is that of its request's first event, or -1. */
HOT int64_t emit(struct call *call, int op, struct envelope about, int64_t bytes, int64_t began) {
    struct writer *writer = call->writer;
    if (call->function->poll) end_fold(writer);
    int64_t number = writer->head;
    draft_event(call, op, about, bytes, began < 0 ? 0 : records_back(writer, began));
    call->emitted = true;
    call->flags = 0;
    publish_event(writer);
    return number;
}

/* Adds a failed poll to the open event of such polls, or opens one. */
HOT void fold(struct call *call) {
    struct writer *writer = call->writer;
    struct now *now = &writer->shared->now;
    struct event *event = writer->slot;
    now->polled = call->end;
    if (!call->repeats_poll && !writer->folding) {
        struct envelope about = {now->peer, now->tag, now->comm, UNKNOWN_ORDINAL};
        draft_event(call, OP_POLL, now->site == (int)call->site ? about : NO_ENVELOPE, 0, 0);
        writer->folding = writer->polling = true;
        return;
    }
    event->end = call->end;
    event->between += call->gap;
    if (unlikely(event->site != call->site)) event->flags |= FLAG_MIXED;
    if (unlikely(++event->count == INT32_MAX)) end_fold(writer);
}

/* Ends the call, and returns `result`. A poll that emitted nothing has failed, and is folded. */
HOT int leave(struct call *call, int result) {
    struct writer *writer = call->writer;
    struct site_state *site = &writer->sites[call->site];
    if (call->function->poll && likely(!call->emitted)) {
        fold(call);
    } else {
        if (unlikely(!call->emitted)) emit(call, OP_NONE, NO_ENVELOPE, 0, -1);
        /* The bursts of a set-up come only once, so they cannot earn their credit first. */
        if (unlikely(!site->occurrences++) && !writer->hidden) site->trials = 2;
        if (call->function->poll) stop_polling(writer);
    }
    call->edge->call_ticks += call->end - call->start;
    writer->call_ticks += call->end - call->start;
    writer->last_end = call->end;
    this_thread.epoch = writer->epoch;
    writer->last_site = call->site;
    bool failed = call->function->poll && !call->emitted;
    if (!(call->repeats_poll && failed)) writer->route_key = failed ? NO_QUICK_WAY : route_key(call->site);
    if (unlikely(site->credit)) consider_metering(writer);
    return result;
}

/* The bytes that the table gives for a call that has succeeded. */
HOT int64_t payload(const struct call *call, const struct shape *on) {
    return call->function->payload ? call->function->payload(call, on) : 0;
}
