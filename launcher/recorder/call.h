/* The life of one MPI call: enter, run the real function, emit events, leave.
   Around a short burst none of this allocates or makes a system call. */
#pragma once

#include "binding.h"
#include "clock.h"
#include "unwind.h"
#include "writer.h"

struct call;
struct shape;

enum form { BLOCKING, IMMEDIATE, PERSISTENT };

/* One line of calls.txt, in one of its forms. A request, if there is one, is the last argument. */
extern const struct function {
    int (*record)(struct call *);
    int64_t (*payload)(const struct call *, const struct shape *);
    const char *symbol;
    uint16_t classic; /* the number of its form without large counts, under whose name it is counted */
    uint8_t arity, form;
    bool poll, own;
} functions[CALLS];

struct call {
    word *args;
    const struct function *function;
    void *real;
    struct frame frame;
    struct writer *writer;
    struct edge *edge;
    int64_t start, end, gap;
    int site;
    bool emitted;
};

/* Who an event is about. */
struct envelope {
    int32_t peer, tag;
    uint32_t comm;
    int32_t ordinal;
};
#define NO_ENVELOPE ((struct envelope){-1, -1, 0, UNKNOWN_ORDINAL})

extern bool recording;     /* from MPI_Init to MPI_Finalize */
extern unsigned pauses;    /* counts pauses and resumptions, so it is odd during a pause */
extern int64_t long_burst; /* in ticks */

enum { FEW_ARGUMENTS = 7, MOST_ARGUMENTS = 13 };

#define INTERCEPT(number, profiled, arity, ...)                                        \
    word args[arity <= FEW_ARGUMENTS ? FEW_ARGUMENTS : MOST_ARGUMENTS] = {__VA_ARGS__}; \
    return intercept(number, profiled, args, (word)__builtin_return_address(0),        \
                     (word)__builtin_dwarf_cfa(), *(word *)__builtin_frame_address(0))

int intercept(int number, int profiled, word *args, word pc, word sp, word fp);

/* False if the call is to be passed on unrecorded. Only an `own` behaviour calls this itself. */
bool enter(struct call *);
void enter_at(struct call *, struct writer *, int site);

/* Calls the real function. Surplus arguments are harmless on both architectures. */
HOT int forward(const struct call *call) {
    const word *a = call->args;
    if (likely(call->function->arity <= FEW_ARGUMENTS))
        return ((int (*)(word, ...))call->real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    return ((int (*)(word, ...))call->real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

/* Whether this call carries on a run of failed polls, which keeps its first poll's `now`. */
HOT bool still_polling(const struct call *call) { return call->writer->shared->now.since; }

HOT void announce(const struct call *call, struct envelope about) {
    struct now *now = &call->writer->shared->now;
    now->site = call->site;
    now->peer = about.peer;
    now->tag = about.tag;
    now->comm = about.comm;
    now->ordinal = about.ordinal;
    now->polled = 0;
    PUBLISH(now->since, call->start);
}

/* Shows the agent what the thread is about to wait for, then calls and times the real function. */
HOT int run(struct call *call, struct envelope about) {
    if (!still_polling(call)) announce(call, about);
    int result = forward(call);
    call->end = ticks();
    return result;
}

HOT void publish_event(struct writer *writer) {
    PUBLISH(writer->shared->events.head, ++writer->head);
    __builtin_prefetch(&writer->events[(writer->head + 8) & writer->mask], 1);
    /* The next record must not be seen to change before this head is. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

HOT void end_fold(struct writer *writer) {
    if (likely(!writer->folding)) return;
    writer->folding = false;
    publish_event(writer);
}

HOT struct event *draft_event(const struct call *call, int op, struct envelope about) {
    struct writer *writer = call->writer;
    struct event *event = &writer->events[writer->head & writer->mask];
    *event = (struct event){
        .start = call->start, .end = call->end, .site = call->site, .op = op, .flags = writer->flags | call->emitted,
        .peer = about.peer, .tag = about.tag, .comm = about.comm, .ordinal = about.ordinal,
        .count = 1, .occurrence = writer->sites[call->site].occurrences};
    _Static_assert(FLAG_EXTRA == true, "`emitted` doubles as the flag");
    writer->flags = 0;
    return event;
}

/* Writes one event, and returns its sequence number. `began` is that of its request's first event, or -1. */
HOT int64_t emit(struct call *call, int op, struct envelope about, int64_t bytes, int64_t began) {
    struct writer *writer = call->writer;
    end_fold(writer);
    struct event *event = draft_event(call, op, about);
    event->bytes = bytes;
    event->link = began < 0 || writer->head - began > UINT32_MAX ? 0 : writer->head - began;
    call->emitted = true;
    publish_event(writer);
    return writer->head - 1;
}

/* Ends the call, and returns `result`. A poll that emitted nothing has failed, and is folded. */
int leave(struct call *, int result);

/* The bytes that the table gives for a call that has succeeded. */
HOT int64_t payload(const struct call *call, const struct shape *on) {
    return call->function->payload ? call->function->payload(call, on) : 0;
}
