#include "process/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/state.h"
#include "system/settings.h"

enum { PAGE = 4096, OTHER_THREAD_EDGES = 640, OTHER_THREAD_SHARE = 128, LEAST_RANGES = 1024 };

/* The ranks that a job may turn out to have, after a provisional recording has taken it to have one. */
enum { MOST_UNFORESEEN_RANKS = 1 << 16 };

static const int events_per_range[] = {[LABELLED_IO] = 32, [LABELLED_MARKS] = 32, [LABELLED_TEAMS] = 16};

static unsigned early_notes;

/* glibc names these, and wraps memfd_create, only from 2.27 on. */
enum { MEMFD_CLOEXEC = 1, MEMFD_ALLOW_SEALING = 2, ADD_SEALS = 1033, SEAL_SHRINK = 2, SEAL_GROW = 4 };

struct header *header;

static struct table place(int64_t *end, int64_t capacity, size_t entry_size) {
    struct table table = {.at = (*end + PAGE - 1) & -PAGE, .capacity = capacity};
    *end = table.at + capacity * entry_size;
    return table;
}

static int64_t ring_size(int thread, int64_t first) {
    return !thread ? first : first > 32 * OTHER_THREAD_SHARE ? first / OTHER_THREAD_SHARE : 32;
}

/* With `earlier`, the file begins with a copy of that header, and takes its place. */
static void *map_new_file(int file, int64_t bytes, struct header *earlier) {
    struct rlimit limit;
    /* Growing past the limit on file sizes would kill the application with SIGXFSZ. */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < (rlim_t)bytes) {
        errno = EFBIG;
        return MAP_FAILED;
    }
    if (ftruncate(file, bytes) || fcntl(file, ADD_SEALS, SEAL_SHRINK | SEAL_GROW)) return MAP_FAILED;
    if (earlier && syscall(SYS_write, file, earlier, sizeof *earlier) != sizeof *earlier) return MAP_FAILED;
    return mmap(earlier, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (earlier ? MAP_FIXED : 0), file, 0);
}

static void *map_in_place_of(struct header *earlier, struct descriptor *file, int64_t bytes) {
    int opened = syscall(__NR_memfd_create, "onlinetrace", MEMFD_CLOEXEC | MEMFD_ALLOW_SEALING);
    if (!keep_descriptor(file, opened, false)) return NULL;
    void *memory = map_new_file(number_of(file), bytes, earlier);
    if (memory == MAP_FAILED) return close_descriptor(file), NULL;
    madvise(memory, bytes, MADV_DONTDUMP);
    return memory;
}

void *map_shared(struct descriptor *file, int64_t bytes) { return map_in_place_of(NULL, file, bytes); }

/* Page faults in the rings would otherwise show up in the first seconds of the trace. */
static void touch(char *start, int64_t bytes) {
    enum { POPULATE_WRITE = 23 }; /* Linux 5.14 */
    if (madvise(start, bytes, POPULATE_WRITE))
        for (int64_t at = 0; at < bytes; at += PAGE) ((volatile char *)start)[at] = 0;
}

bool create_memory(struct descriptor *file, int rank, int size) {
    static struct thread threads[MAX_THREADS];
    int64_t end = sizeof *header;
    struct table peers = place(&end, is_provisional || header ? MOST_UNFORESEEN_RANKS : size, sizeof(struct peer));
    if (size > peers.capacity) return errno = ENOMEM, false;
    for (int i = 0; i < MAX_THREADS; i++) {
        threads[i].events = place(&end, ring_size(i, settings.events), sizeof(struct event));
        threads[i].bursts = place(&end, ring_size(i, settings.bursts / (i ? 2 : 1)), sizeof(struct burst));
        threads[i].edges = place(&end, i ? OTHER_THREAD_EDGES : MOST_EDGES, sizeof(struct edge));
    }
    struct table ranges[LENGTH(header->labels)];
    int64_t spare = (end - threads[THREADS_BESIDE_SPANS].events.at) / sizeof(struct lane_span);
    ranges[LABELLED_SPANS] = (struct table){threads[THREADS_BESIDE_SPANS].events.at, .capacity = 1L << (63 - __builtin_clzl(spare))};
    for (size_t kind = 0; kind < LENGTH(events_per_range); kind++) {
        int64_t count = settings.events / events_per_range[kind];
        ranges[kind] = place(&end, count > LEAST_RANGES ? count : LEAST_RANGES, sizeof(struct range));
    }
    struct header *memory = map_in_place_of(header, file, end);
    if (!memory) return false;
    header = memory;
    header->magic = MAGIC;
    header->rank = rank;
    header->size = size;
    header->pid = getpid();
    header->notes |= early_notes;
    header->thread_count = header->end_cpu = header->has_exited = header->exit_status = header->asked = 0;
    header->peers = peers;
    memcpy(header->threads, threads, sizeof threads);
    for (size_t kind = 0; kind < LENGTH(ranges); kind++) {
        header->labels[kind].ranges = ranges[kind];
        header->labels[kind].count = header->labels[kind].count ?: 1;
    }
    if (!is_provisional) touch(entries(&threads[0].events), threads[0].edges.at - threads[0].events.at);
    return true;
}

void release_rings(void) {
    const struct thread *first = &header->threads[0];
    madvise(entries(&first->events), first->edges.at - first->events.at, MADV_REMOVE);
}

COLD void note(unsigned what) {
    if (!header) early_notes |= what;
    else if (~header->notes & what) __atomic_fetch_or(&header->notes, what, __ATOMIC_RELAXED);
}

COLD void *private_memory(size_t bytes) {
    KEEP_ERRNO;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}
