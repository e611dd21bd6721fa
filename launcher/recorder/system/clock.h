/* Ticks: the processor's counter where the kernel trusts it, and otherwise nanoseconds. */
#pragma once

#include <time.h>

#include "system/base.h"

extern bool counter_is_steady;

HOT int64_t nanoseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

HOT int64_t counter(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    int64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

HOT int64_t ticks(void) { return likely(counter_is_steady) ? counter() : nanoseconds(CLOCK_MONOTONIC_RAW); }

/* Ticks and CLOCK_MONOTONIC_RAW at one moment. The agent calls this too. It must precede `ticks`. */
EXPORT void onlinetrace_clock(int64_t pair[2]);

/* The rate since an earlier `onlinetrace_clock`. */
double ticks_per_second(const int64_t since[2]);
