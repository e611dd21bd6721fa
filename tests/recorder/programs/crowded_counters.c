/* Preloaded, this is a processor with ROOM free counters: a larger group opens, and never runs. */
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t read(int fd, void *buffer, size_t size) {
    uint64_t id;
    struct { uint64_t count, enabled, running; } *group = buffer;
    int is_counter = size >= sizeof *group && !ioctl(fd, PERF_EVENT_IOC_ID, &id);
    ssize_t length = syscall(SYS_read, fd, buffer, size);
    if (is_counter && length > 0 && group->count > ROOM) group->running = 0;
    return length;
}
