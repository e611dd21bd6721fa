#include "core/writer.h"

#include <pthread.h>
#include <sys/mman.h>

#include "system/guard.h"

PER_THREAD struct this_thread this_thread;

/* Writers are reused but never unmapped, since requests refer to the one that began them. */
struct hidden_writer {
    struct writer writer;
    struct hidden_writer *next;
    struct thread shared;
    struct event events[2];
    struct burst bursts[2];
    struct edge edges[2 * CALLS];
};

static struct writer *shown[MAX_THREADS];
static struct hidden_writer *hidden_writers;
static bool claiming;
static int most_shown = MAX_THREADS;
static pthread_key_t thread_end;

static struct writer *free_shown_writer(void) {
    int count = header->thread_count;
    for (int i = 1; i < count; i++)
        if (!OBSERVE(shown[i]->taken)) return shown[i];
    struct writer *writer = count < most_shown ? private_memory(sizeof *writer) : NULL;
    if (!writer) {
        note(NOTE_THREADS_FULL);
        return NULL;
    }
    writer->shared = &header->threads[count];
    writer->events = entries(&writer->shared->events);
    writer->bursts = entries(&writer->shared->bursts);
    writer->edges = entries(&writer->shared->edges);
    PUBLISH(header->thread_count, count + 1);
    return shown[count] = writer;
}

static struct writer *free_hidden_writer(void) {
    struct hidden_writer *hidden;
    for (hidden = hidden_writers; hidden; hidden = hidden->next)
        if (!OBSERVE(hidden->writer.taken)) return &hidden->writer;
    if (!(hidden = private_memory(sizeof *hidden))) return NULL;
    hidden->shared.events.capacity = LENGTH(hidden->events);
    hidden->shared.bursts.capacity = LENGTH(hidden->bursts);
    hidden->shared.edges.capacity = LENGTH(hidden->edges);
    hidden->writer.shared = &hidden->shared;
    hidden->writer.events = hidden->events;
    hidden->writer.bursts = hidden->bursts;
    hidden->writer.edges = hidden->edges;
    hidden->writer.hidden = true;
    hidden->next = hidden_writers;
    hidden_writers = hidden;
    return &hidden->writer;
}

__attribute__((noinline)) void stop_polling(struct writer *writer) {
    end_fold(writer);
    writer->polling = false;
    PUBLISH(writer->shared->now.since, 0);
}

static void release_writers(void *unused) {
    (void)unused;
    for (int i = 0; i < 2; i++) {
        struct writer *writer = this_thread.writers[i];
        if (!writer || !recording) continue;
        stop_polling(writer);
        close_meter(&writer->meter);
        PUBLISH(writer->taken, false);
    }
    this_thread = (struct this_thread){0};
    is_main_thread = false;
}

/* Reading first leaves the pages that were never used untouched. */
static void spoil_routes(struct writer *writer) {
    for (struct route *route = writer->routes; route < writer->routes + LENGTH(writer->routes); route++)
        if (route->shortcut.pc) PUBLISH(route->shortcut.pc, 0);
}

void forget_routes(void) {
    if (!recording) return;
    GUARD(&claiming);
    for (int i = 0; i < header->thread_count; i++) spoil_routes(shown[i]);
    for (struct hidden_writer *hidden = hidden_writers; hidden; hidden = hidden->next) spoil_routes(&hidden->writer);
}

COLD struct writer *claim_writer(bool hidden) {
    static bool keyed;
    KEEP_ERRNO;
    GUARD(&claiming);
    keyed = keyed || !pthread_key_create(&thread_end, release_writers);
    struct writer *writer = (hidden ? NULL : free_shown_writer()) ?: free_hidden_writer();
    if (!writer) return NULL;
    writer->taken = true;
    if (writer->head) spoil_routes(writer); /* they lead into the stack of a thread that has ended */
    if (keyed) pthread_setspecific(thread_end, writer);
    if (!writer->hidden) open_meter(&writer->meter);
    writer->mask = writer->shared->events.capacity - 1;
    writer->slot = &writer->events[writer->head & writer->mask];
    writer->ring_end = writer->events + writer->mask + 1;
    writer->last_site = writer->mark_count = writer->call_ticks = 0;
    return writer;
}

bool make_room_for_spans(void) {
    GUARD(&claiming);
    bool is_free = header->thread_count <= THREADS_BESIDE_SPANS;
    if (is_free) most_shown = THREADS_BESIDE_SPANS;
    return is_free;
}

bool set_threaded_if_alone(void) {
    GUARD(&claiming);
    int others = -(this_thread.writers[0] != NULL) - (this_thread.writers[1] != NULL);
    for (int i = 0; i < header->thread_count; i++) others += OBSERVE(shown[i]->taken);
    for (struct hidden_writer *hidden = hidden_writers; hidden; hidden = hidden->next) others += OBSERVE(hidden->writer.taken);
    bool alone = !others && !inside_mpi();
    if (alone) set_threaded();
    return alone;
}

static struct edge *edge_between(struct writer *writer, int previous, int site, int reserve) {
    uint16_t *first = &writer->sites[site].first_edge, *link = first;
    while (*link && writer->edges[*link - 1].previous != previous) link = &writer->next_edge[*link - 1];
    struct table *table = &writer->shared->edges;
    int index = *link - 1;
    if (*link) {
        *link = writer->next_edge[index];
    } else {
        if (table->head + reserve >= table->capacity) return NULL;
        index = table->head;
        writer->edges[index] = (struct edge){.previous = previous, .site = site};
        PUBLISH(table->head, index + 1);
    }
    writer->next_edge[index] = *first;
    *first = index + 1;
    return &writer->edges[index];
}

static struct edge *find_edge(struct writer *writer, int site, int function) {
    struct edge *edge = edge_between(writer, writer->last_site, site, CALLS);
    if (likely(edge)) return edge;
    if (!writer->hidden) note(NOTE_EDGES_FULL);
    site = placeless_site(function);
    return edge_between(writer, site, site, 0);
}

__attribute__((noinline))
const struct route *find_route(struct writer *writer, int function, word pc, word sp, word fp) {
    struct route *route = route_slot(writer, route_key(writer->last_site), pc);
    if (route->shortcut.pc && (!route[1].shortcut.pc || (writer->evicts_next ^= true))) route++;
    int site = find_site(function, (struct frame){code_address(pc), sp, fp}, &route->shortcut);
    if (unlikely(site == NOT_THE_USERS)) return NULL;
    route->key = route_key(writer->last_site) + function;
    route->site = site;
    route->edge = find_edge(writer, site, function);
    return route;
}

__attribute__((noinline)) void *scratch(struct writer *writer, size_t bytes) {
    if (unlikely(bytes > writer->scratch_size)) {
        if (writer->scratch) munmap(writer->scratch, writer->scratch_size);
        writer->scratch = private_memory(2 * bytes);
        writer->scratch_size = writer->scratch ? 2 * bytes : 0;
    }
    return writer->scratch;
}
