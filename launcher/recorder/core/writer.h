/* A writer is the private side of one thread's rings and totals. Only its thread touches it. */
#pragma once

#include "core/sites.h"
#include "process/memory.h"
#include "process/meter.h"
#include "process/state.h"

enum { ROUTE_BITS = 9, DEEPEST_MARK = 64 };

struct site_state {
    uint32_t occurrences;
    uint16_t first_edge; /* of those that end here, plus one; the list is kept most recent first */
    union {              /* how many more bursts from here are worth metering; see bursts.c */
        struct { uint8_t earned, trials; };
        uint16_t credit; /* both at once, to test for either */
    };
};

/* A cache entry that gives a call's site and edge without unwinding. It holds for a call of the same function, after
   the same site, with the same stack. */
struct route {
    uint32_t key, site;
    struct edge *edge;
    struct shortcut shortcut;
} __attribute__((aligned(64)));

struct writer {
    struct thread *shared;
    struct event *events, *ring_end, *slot; /* the ring, and its record at the head */
    int64_t head, mask;
    int64_t last_end, call_ticks;
    unsigned last_site, epoch;
    bool polling; /* the latest call was a failed poll, and `now` tells of its run */
    bool folding; /* `slot` holds a run of failed polls */
    bool hidden;  /* it writes where the agent does not look */
    bool taken;
    bool evicts_next; /* which of two slots the next route gets, if both are in use */
    struct burst *bursts;
    struct edge *edges;
    struct meter meter;
    int64_t metered_from; /* the start of the burst that the meter was last started for */
    int64_t spent_until;  /* the allowance for readings is the time that has passed since this; see bursts.c */
    int64_t io_ticks, io_from; /* the time in I/O, in the burst that began at `io_from` */
    int mark_count;
    struct open_mark {
        word scope;
        struct label *label;
        int64_t start, call_ticks, paused_ticks;
    } marks[DEEPEST_MARK];
    void *scratch;
    size_t scratch_size;
    struct route routes[(1 << ROUTE_BITS) + 1];
    struct site_state sites[MAX_SITES];
    uint16_t next_edge[MOST_EDGES];
};

extern PER_THREAD struct this_thread {
    unsigned epoch;
    struct writer *writer;     /* the one of `writers` that is in use */
    struct writer *writers[2]; /* the second is hidden, and takes the calls during a pause */
} this_thread;

HOT void count_message(struct writer *writer, uint64_t bytes) {
    writer->shared->messages[(63 - __builtin_clzll(bytes ? 4 * bytes - 1 : 1)) % SIZE_CLASSES]++;
}

HOT bool inside_mpi(void) { return this_thread.epoch == INSIDE_MPI; }

/* A slot of the shared pool, or a hidden writer if asked for or if the pool is full. NULL without memory.
   Hidden writers exist because messages must be counted even when they are not shown. */
struct writer *claim_writer(bool hidden);

/* Reserves the memory that the ring of spans shares with further threads. False if such a thread is using it. */
bool make_room_for_spans(void);

/* Turns the tables' lock on, if no call is under way: one that had begun without the lock would finish without it.
   That is certain only if no other thread has a writer. Returns whether it did. */
bool set_threaded_if_alone(void);

/* NULL for a call that is not the user's. */
const struct route *find_route(struct writer *, int function, word pc, word sp, word fp);

/* In every thread, since code has been unloaded. */
void forget_routes(void);

/* A route's key is its function, and above that its previous site. */
enum { SITE_SHIFT = 12 };
HOT uint32_t route_key(unsigned previous) { return previous << SITE_SHIFT; }

/* A route is in this slot or the next. */
HOT struct route *route_slot(struct writer *writer, uint32_t key, word pc) {
    return &writer->routes[((uint32_t)pc ^ key) * 0x9e3779b1u >> (32 - ROUTE_BITS)];
}

HOT bool is_route_of(const struct route *route, uint32_t key, struct frame frame) {
    return likely(route->key == key) && takes_shortcut(&route->shortcut, frame);
}

/* Keeps a pointer in one register. GCC would work it out again for each field, or keep copies. */
#define HIDE(pointer) __asm__("" : "+r"(pointer))

HOT const struct route *known_route(struct writer *writer, int function, struct frame frame) {
    uint32_t key = route_key(writer->last_site);
    const struct route *route = route_slot(writer, key, frame.pc);
    HIDE(route);
    if (likely(is_route_of(route, key + function, frame))) return route;
    HIDE(route);
    return is_route_of(++route, key + function, frame) ? route : NULL;
}

/* Memory that lasts until the next request for it; NULL if there is none. */
void *scratch(struct writer *, size_t bytes);

HOT void publish_event(struct writer *writer) {
    PUBLISH(writer->shared->events.head, ++writer->head);
    /* The next record must not be seen to change before this head is. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    if (unlikely(++writer->slot == writer->ring_end)) writer->slot = writer->events;
    __builtin_prefetch(writer->slot + 8, 1);
}

HOT void end_fold(struct writer *writer) {
    if (likely(!writer->folding)) return;
    writer->folding = false;
    publish_event(writer);
}

void stop_polling(struct writer *);
