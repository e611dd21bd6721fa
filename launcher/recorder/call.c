#include "call.h"

#include "memory.h"
#include "sites.h"

bool recording;
unsigned pauses;
int64_t long_burst;

/* A long burst earns its site some metered bursts, and more the longer it was. Short ones use them up,
   so metering that finds nothing costs about 1% of the long bursts' time. */
enum { CREDIT_PER_BURST = 4, MOST_CREDIT = 1024 };

/* With this many polls between long gaps, a thread is waiting, and the gaps are interruptions. */
enum { POLLS_OF_A_WAIT = 8 };

static __attribute__((noinline)) void record_burst(struct call *call) {
    struct writer *writer = call->writer;
    struct table *ring = &writer->shared->bursts;
    bool waiting = writer->folding && writer->events[writer->head & writer->mask].count >= POLLS_OF_A_WAIT;
    end_fold(writer);
    struct burst *burst = &writer->bursts[ring->head & (ring->capacity - 1)];
    *burst = (struct burst){.start = writer->last_end, .end = call->start, .cpu = UNKNOWN_CPU, .event = writer->head,
                            .previous = writer->last_site, .site = call->site};
    for (int i = 0; i < MAX_COUNTERS; i++) burst->counters[i] = UNKNOWN_COUNTER;
    if (writer->metering) read_meter(&writer->meter, burst);
    if (!waiting && !burst->slept) PUBLISH(writer->shared->now.since, 0);
    PUBLISH(ring->head, ring->head + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    if (writer->hidden) return;
    uint16_t *credit = &writer->sites[writer->last_site].credit;
    int64_t earned = *credit + CREDIT_PER_BURST + call->gap / (2 * long_burst + 1);
    *credit = earned < MOST_CREDIT ? earned : MOST_CREDIT;
}

/* A new thread, or one back from a pause, has no burst behind it. */
static COLD void begin_afresh(struct writer *writer, int64_t start) {
    end_fold(writer);
    PUBLISH(writer->shared->now.since, 0);
    if (writer->last_end) writer->flags = FLAG_RESUMED;
    writer->pauses = pauses;
    writer->last_end = start;
    writer->metering = false;
}

HOT void account(struct call *call, struct writer *writer, int site) {
    call->writer = writer;
    call->site = site;
    call->emitted = false;
    if (unlikely(writer->pauses != pauses || !writer->last_end)) begin_afresh(writer, call->start);
    /* Cores' counters can differ by a few ticks. */
    if (unlikely(call->start < writer->last_end)) call->start = writer->last_end;
    call->gap = call->start - writer->last_end;
    if (unlikely(call->gap >= long_burst) && call->gap) record_burst(call);
    if (!call->function->poll) {
        end_fold(writer);
        PUBLISH(writer->shared->now.since, 0);
    }
    int first = writer->sites[site].first_edge;
    struct edge *edge = writer->edges + first - 1;
    if (unlikely(!first || edge->previous != writer->last_site)) edge = find_edge(writer, site, call->function->classic);
    edge->count++;
    edge->burst_ticks += call->gap;
    call->edge = edge;
}

HOT bool try_to_enter(struct call *call) {
    if (unlikely(!recording || this_thread.in_mpi)) return false;
    call->start = ticks();
    int site = find_site(call->function->classic, call->frame);
    if (unlikely(site == NOT_THE_USERS)) return false;
    bool paused = pauses & 1;
    struct writer *writer = this_thread.writers[paused];
    if (unlikely(!writer) && !(writer = this_thread.writers[paused] = claim_writer(paused))) return false;
    this_thread.in_mpi = true;
    account(call, writer, site);
    return true;
}

bool enter(struct call *call) { return try_to_enter(call); }
void enter_at(struct call *call, struct writer *writer, int site) { account(call, writer, site); }

__attribute__((noinline)) int intercept(int number, int profiled, word *args, word pc, word sp, word fp) {
    struct call call;
    call.args = args;
    call.function = &functions[number];
    call.frame = (struct frame){code_address(pc), sp, fp};
    if (unlikely(!real_functions[number][profiled]) && !bind_mpi()) return NO_SUCH_FUNCTION;
    call.real = real_functions[number][profiled];
    return call.function->own || try_to_enter(&call) ? call.function->record(&call) : forward(&call);
}

HOT void fold(struct call *call) {
    struct writer *writer = call->writer;
    struct now *now = &writer->shared->now;
    struct event *event = &writer->events[writer->head & writer->mask];
    now->polled = call->end;
    if (unlikely(!writer->folding)) {
        draft_event(call, OP_POLL, (struct envelope){now->peer, now->tag, now->comm, UNKNOWN_ORDINAL});
        if (now->site != call->site) event->peer = event->tag = -1, event->comm = 0;
        writer->folding = true;
        return;
    }
    event->end = call->end;
    event->between += call->gap;
    if (event->site != call->site) event->flags |= FLAG_MIXED;
    if (unlikely(++event->count == INT32_MAX)) end_fold(writer);
}

int leave(struct call *call, int result) {
    struct writer *writer = call->writer;
    struct site_state *site = &writer->sites[call->site];
    if (unlikely(call->end < call->start)) call->end = call->start;
    if (call->function->poll && !call->emitted) {
        fold(call);
    } else {
        if (unlikely(!call->emitted)) emit(call, OP_NONE, NO_ENVELOPE, 0, -1);
        site->occurrences++;
        PUBLISH(writer->shared->now.since, 0);
    }
    call->edge->call_ticks += call->end - call->start;
    writer->last_end = call->end;
    writer->last_site = call->site;
    writer->metering = site->credit;
    if (unlikely(writer->metering)) {
        site->credit--;
        writer->shared->readings++;
        start_meter(&writer->meter);
    }
    this_thread.in_mpi = false;
    return result;
}
