#include "system/descriptor.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "system/kernel.h"

/* The kernel's table reaches to the highest number in use, and is copied at each fork. */
enum { HIGHEST_START = 768 };

/* The kernel hands out the lowest free number, so our descriptors are moved to the last quarter of the range. The
   application then gets the numbers that it would get untraced. And if it closes one of ours just after `number_of`
   has checked it, that number is unlikely to be given out again before we use it. */
static int first_number(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t start = limit.rlim_cur - limit.rlim_cur / 4;
    return start < HIGHEST_START ? start : HIGHEST_START;
}

/* All counters share one inode, but each has an id. */
static bool identify(const struct descriptor *descriptor, uint64_t identity[2]) {
    if (descriptor->is_counter) return !ioctl(descriptor->number, PERF_EVENT_IOC_ID, identity);
    struct stat about;
    if (fstat(descriptor->number, &about)) return false;
    identity[0] = about.st_dev;
    identity[1] = about.st_ino;
    return true;
}

bool keep_descriptor(struct descriptor *descriptor, int opened, bool is_counter) {
    *descriptor = (struct descriptor){0};
    if (opened < 0) return false;
    struct descriptor moved = {.number = fcntl(opened, F_DUPFD_CLOEXEC, first_number()), .is_counter = is_counter};
    bool kept = moved.number >= 0 && identify(&moved, moved.identity);
    KEEP_ERRNO;
    kernel_close(opened);
    if (kept) *descriptor = moved;
    else if (moved.number >= 0) kernel_close(moved.number);
    return kept;
}

int number_of(const struct descriptor *descriptor) {
    uint64_t identity[2] = {0};
    bool ours = descriptor->number && identify(descriptor, identity) &&
                !memcmp(identity, descriptor->identity, sizeof identity);
    return ours ? descriptor->number : -1;
}

void close_descriptor(struct descriptor *descriptor) {
    KEEP_ERRNO;
    int number = number_of(descriptor);
    if (number >= 0) kernel_close(number);
    descriptor->number = 0;
}
