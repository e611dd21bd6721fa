/* The life of one MPI call: enter, run the real function, emit events, leave.
   Around a short burst none of this allocates or makes a system call.

   A burst is the computation between two calls. A poll is a call that may find nothing, such as MPI_Test. A run of
   failed polls is folded into one event.

   Common calls have all of this and their behaviour inlined into their wrappers, where `struct call` lives in registers.
   It would have to be in memory if any function that is not inlined were given a pointer to it. */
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
    int64_t (*payload)(const word *args, const struct shape *);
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
    bool is_quick; /* it came through `enter_quickly` */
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

/* What every wrapper calls, unless a way that is inlined into it has dealt with its call. */
int intercept(const struct function *, void *const *real, word *args, word pc, word sp, word fp);

/* False if the call is to be passed on unrecorded. `intercept` calls this, unless the function `enters_itself`. */
bool enter(struct call *);

/* The number of its stores limits the speed of a call, so two fields that are neighbours share one. */
typedef int64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
#define NEIGHBOURS(record, first, second)                                                                      \
    ({                                                                                                         \
        typedef __typeof__(*(record)) type;                                                                    \
        _Static_assert(offsetof(type, second) == offsetof(type, first) + sizeof (record)->first, "not neighbours"); \
        (void *)((char *)(record) + offsetof(type, first));                                                    \
    })

HOT void end_polls(const struct call *call) {
    if (!call->function->poll && unlikely(call->writer->polling)) stop_polling(call->writer);
}

/* `call->gap` is the burst before the call. */
HOT void take_route(struct call *call, const struct route *route) {
    call->site = route->site;
    call->edge = route->edge;
    call->emitted = false;
    call->flags = 0;
    /* The next poll would have to wait for a wide store. */
    if (call->function->poll) call->edge->count++, call->edge->burst_ticks += call->gap;
    else *(pair *)NEIGHBOURS(call->edge, count, burst_ticks) += (pair){1, call->gap};
}

/* Closes the burst before the call. */
HOT void enter_at(struct call *call, struct writer *writer, const struct route *route) {
    call->writer = writer;
    call->is_quick = false;
    call->gap = call->start - writer->last_end;
    /* Cores' counters can differ by a few ticks, so a gap can be negative. */
    if (unlikely((uint64_t)call->gap >= (uint64_t)long_burst)) {
        if (call->gap > 0) record_burst(writer, call->start, route->site);
        else call->start = writer->last_end, call->gap = 0;
    }
    end_polls(call);
    take_route(call, route);
}

/* The call's route, if the thread is in its commonest state: the stack is known, and the burst was short. A poll must
   follow a failed one. This changes only `call`. */
HOT const struct route *usual_route(struct call *call) {
    struct writer *writer = call->writer = this_thread.writer;
    const struct route *route = known_route(writer, call->function->classic, call->frame);
    if (unlikely(!route || (call->function->poll && !writer->folding))) return NULL;
    /* The route first: the processor needs a while between two readings of the clock, and can find it meanwhile. */
    call->start = counter();
    call->gap = call->start - writer->last_end;
    return likely((uint64_t)call->gap < (uint64_t)long_burst) ? route : NULL;
}

/* `enter` for a call that has a `usual_route`. For any other it returns false, and `intercept` must be called. */
HOT bool enter_quickly(struct call *call) {
    const struct route *route = likely(this_thread.epoch == epoch && counter_is_steady) ? usual_route(call) : NULL;
    if (unlikely(!route)) return false;
    this_thread.epoch = INSIDE_MPI;
    end_polls(call);
    take_route(call, route);
    return call->is_quick = true;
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
    return call->function->poll && (call->is_quick || call->writer->polling);
}

/* All of an event but its peer, tag and communicator. */
HOT void complete_draft(const struct call *call, int op, int32_t ordinal, int64_t bytes, uint32_t link) {
    struct event *event = call->writer->slot;
    uint32_t flags = call->flags | (call->emitted ? FLAG_EXTRA : 0);
    uint64_t occurrence = call->writer->sites[call->site].occurrences;
    _Static_assert(offsetof(struct event, flags) == offsetof(struct event, site) + 3, "not neighbours");
    memcpy(NEIGHBOURS(event, site, op), &(uint32_t){call->site | op << 16 | flags << 24}, 4);
    memcpy(NEIGHBOURS(event, ordinal, link), &(uint64_t){(uint32_t)ordinal | (uint64_t)link << 32}, 8);
    memcpy(NEIGHBOURS(event, count, occurrence), &(uint64_t){1 | occurrence << 32}, 8);
    *(pair *)NEIGHBOURS(event, bytes, between) = (pair){bytes, 0};
    /* With a start and no end, the record at the head tells the agent which call the thread is in. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *(pair *)NEIGHBOURS(event, start, end) = (pair){call->start, call->end};
}

/* Fills in the record at the head of the ring, without publishing it. */
HOT void draft_event(const struct call *call, int op, struct envelope about, int64_t bytes, uint32_t link) {
    struct event *event = call->writer->slot;
    event->peer = about.peer;
    event->tag = about.tag;
    event->comm = about.comm;
    complete_draft(call, op, about.ordinal, bytes, link);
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
    call->end = call->is_quick ? counter() : ticks();
    if (unlikely(call->end < call->start)) call->end = call->start;
    return result;
}

HOT uint32_t records_back(const struct writer *writer, int64_t number) {
    return unlikely(writer->head - number > UINT32_MAX) ? 0 : writer->head - number;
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
    if (!call->is_quick && !writer->folding) {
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
    if (unlikely(site->credit)) consider_metering(writer);
    return result;
}

/* The bytes that the table gives for a call that has succeeded. */
HOT int64_t payload(const struct call *call, const struct shape *on) {
    return call->function->payload ? call->function->payload(call->args, on) : 0;
}
