#include "memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "settings.h"
#include "writer.h"

enum { PAGE = 4096, OTHER_THREAD_EDGES = 1024, OTHER_THREAD_SHARE = 128 };

struct header *header;

static struct table place(int64_t *end, int64_t capacity, size_t entry_size) {
    struct table table = {.at = (*end + PAGE - 1) & -PAGE, .capacity = capacity};
    *end = table.at + capacity * entry_size;
    return table;
}

static int64_t ring_size(int thread, int64_t first) {
    return !thread ? first : first > 32 * OTHER_THREAD_SHARE ? first / OTHER_THREAD_SHARE : 32;
}

static void *map_new_file(int file, int64_t bytes) {
    struct rlimit limit;
    /* Growing past the limit on file sizes would kill the application with SIGXFSZ. */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < (rlim_t)bytes) {
        errno = EFBIG;
        return MAP_FAILED;
    }
    if (ftruncate(file, bytes) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW)) return MAP_FAILED;
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

/* Page faults in the rings would otherwise show up in the first seconds of the trace. */
static void touch(char *start, int64_t bytes) {
    enum { POPULATE_WRITE = 23 }; /* Linux 5.14 */
    if (madvise(start, bytes, POPULATE_WRITE))
        for (int64_t at = 0; at < bytes; at += PAGE) ((volatile char *)start)[at] = 0;
}

int create_memory(int rank, int size) {
    struct thread threads[MAX_THREADS] = {0};
    int64_t end = sizeof *header;
    struct table peers = place(&end, size, sizeof(struct peer));
    for (int i = 0; i < MAX_THREADS; i++) {
        threads[i].events = place(&end, ring_size(i, settings.events), sizeof(struct event));
        threads[i].bursts = place(&end, ring_size(i, settings.bursts), sizeof(struct burst));
        threads[i].edges = place(&end, i ? OTHER_THREAD_EDGES : MOST_EDGES, sizeof(struct edge));
    }
    int file = memfd_create("onlinetrace", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0) return -1;
    void *memory = map_new_file(file, end);
    if (memory == MAP_FAILED) {
        KEEP_ERRNO;
        close(file);
        return -1;
    }
    madvise(memory, end, MADV_DONTDUMP);
    header = memory;
    header->magic = MAGIC;
    header->rank = rank;
    header->size = size;
    header->pid = getpid();
    header->peers = peers;
    memcpy(header->threads, threads, sizeof threads);
    touch(entries(&threads[0].events), threads[0].edges.at - threads[0].events.at);
    return file;
}

COLD void note(unsigned what) {
    if (~header->notes & what) __atomic_fetch_or(&header->notes, what, __ATOMIC_RELAXED);
}

COLD void *private_memory(size_t bytes) {
    KEEP_ERRNO;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}
