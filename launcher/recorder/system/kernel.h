/* System calls without the C library's wrappers. Those are cancellation points, which the recorder must not add to
   the application, and io/posix.c would count some of them as the application's I/O. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline int kernel_open(const char *path) { return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC); }
static inline long kernel_read(int descriptor, void *into, size_t bytes) { return syscall(SYS_read, descriptor, into, bytes); }
static inline void kernel_close(int descriptor) { syscall(SYS_close, descriptor); }

/* Without `watched`, it only sleeps. */
static inline int kernel_poll(struct pollfd *watched, long milliseconds) {
    struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    return syscall(SYS_ppoll, watched, watched ? 1 : 0, &timeout, NULL, 0);
}
