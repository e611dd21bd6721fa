#include "system/clock.h"

#include <pthread.h>

#include "system/kernel.h"

bool counter_is_steady;

/* The kernel takes the TSC off this list if it drifts or differs between cores. */
static void choose_clock(void) {
    char sources[256] = " ";
    int file = kernel_open("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    if (file < 0) return;
    if (kernel_read(file, sources + 1, sizeof sources - 2) > 0)
        counter_is_steady = strstr(sources, " tsc ") || strstr(sources, " arch_sys_counter ");
    kernel_close(file);
}

void onlinetrace_clock(int64_t pair[2]) {
    static pthread_once_t chosen = PTHREAD_ONCE_INIT;
    pthread_once(&chosen, choose_clock);
    /* Of a few tries, the shortest is the one that was not interrupted. */
    int64_t shortest = INT64_MAX;
    for (int try = 0; try < 5; try++) {
        int64_t before = ticks(), time = nanoseconds(CLOCK_MONOTONIC_RAW), width = ticks() - before;
        if (width >= shortest) continue;
        shortest = width;
        pair[0] = before + width / 2;
        pair[1] = time;
    }
}

double ticks_per_second(const int64_t since[2]) {
    int64_t now[2];
    do onlinetrace_clock(now);
    while (now[1] - since[1] < 100000);
    return 1e9 * (now[0] - since[0]) / (now[1] - since[1]);
}
