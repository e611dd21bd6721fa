#include "system/readable.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE_BITS = 12, NO_SUCH_OPERATION = -1 };

static PER_THREAD word readable_pages[16];

/* The kernel reads a set of signals before it sees that the operation is wrong. That takes a tenth as long as
   process_vm_readv, and no container forbids it. */
static bool probe(word page) {
    KEEP_ERRNO;
    return syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page << PAGE_BITS, NULL, sizeof(uint64_t)) && errno == EINVAL;
}

bool is_readable(word address, size_t bytes) {
    if (!(address >> PAGE_BITS) || address + bytes < address) return false;
    for (word page = address >> PAGE_BITS; page <= (address + bytes - 1) >> PAGE_BITS; page++) {
        word *known = &readable_pages[page % LENGTH(readable_pages)];
        if (*known != page && !probe(page)) return false;
        *known = page;
    }
    return true;
}

void forget_readable(void) { memset(readable_pages, 0, sizeof readable_pages); }

const void *(*view_other_process)(word address, size_t bytes);

const void *view(word address, size_t bytes) {
    if (unlikely(view_other_process)) return view_other_process(address, bytes);
    return is_readable(address, bytes) ? (const void *)address : NULL;
}

__attribute__((no_sanitize_address)) word load_word(word address) {
    const volatile word *place = address % sizeof(word) ? NULL : view(address, sizeof(word));
    return place ? *place : 0;
}
