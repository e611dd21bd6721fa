/* Preloaded, this is a processor with ROOM free counters: a larger group opens, and never runs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long (*real)(long, ...);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    uint64_t id;
    struct { uint64_t count, enabled, running; } *group = (void *)b;
    int reads_counter = number == SYS_read && c >= sizeof *group && !real(SYS_ioctl, a, PERF_EVENT_IOC_ID, &id);
    long result = real(number, a, b, c, d, e, f);
    if (reads_counter && result > 0 && group->count > ROOM) group->running = 0;
    return result;
}
