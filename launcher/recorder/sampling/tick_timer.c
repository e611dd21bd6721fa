#include "sampling/tick_timer.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "sampling/interrupts.h"
#include "system/clock.h"

enum { ALL_TIME, USER_TIME }; /* the kernel's kinds of CPU clock */

static int64_t tick;
static bool sees_kernel;

/* CONFIG_POSIX_CPU_TIMERS_TASK_WORK came with Linux 5.10 on x86-64, and with 5.16 on aarch64. */
static COLD void learn_kernel(void) {
#ifdef __x86_64__
    enum { FIRST_MINOR = 10 };
#else
    enum { FIRST_MINOR = 16 };
#endif
    static struct utsname system;
    struct timespec resolution;
    int major, minor;
    sees_kernel = !uname(&system) && sscanf(system.release, "%d.%d", &major, &minor) == 2 && (major > 5 || (major == 5 && minor >= FIRST_MINOR));
    if (!clock_getres(CLOCK_MONOTONIC_COARSE, &resolution)) tick = resolution.tv_nsec;
}

static clockid_t clock_of(const struct tick_timer *timer, int kind) { return ~(unsigned)timer->thread << 3 | 4 | kind; }

static void read_clocks(struct tick_timer *timer) {
    timer->user = nanoseconds(clock_of(timer, USER_TIME));
    timer->all = nanoseconds(clock_of(timer, ALL_TIME));
}

static int64_t now_of(const struct tick_timer *timer) { return sees_kernel ? timer->all : timer->user; }

static void draw_tick(struct tick_timer *timer, int64_t period) {
    int64_t count = period > tick ? (period + tick / 2) / tick : 1;
    timer->period = count * tick;
    timer->due = timer->period_end + (1 + mix(ticks(), timer->due) % count) * tick;
    timer->period_end += timer->period;
}

/* Whether a tick was in user mode shows only in the clocks just before and after it. So the tick before it gives a
   signal too. The interval is for a signal that glibc's handler has swallowed. */
static bool set_timer(const struct tick_timer *timer) {
    int64_t now = now_of(timer), wanted = timer->due - tick / 2;
    if (sees_kernel && wanted - tick > now) wanted -= tick;
    struct itimerspec setting = {{.tv_nsec = 100000000}, {wanted / 1000000000, wanted % 1000000000}};
    return !syscall(SYS_timer_settime, timer->id, TIMER_ABSTIME, &setting, NULL);
}

bool start_ticks(struct tick_timer *timer, pid_t thread, int64_t period) {
    if (!tick) learn_kernel();
    struct sigevent delivery = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL, ._sigev_un._tid = thread};
    *timer = (struct tick_timer){.thread = thread};
    if (!tick || syscall(SYS_timer_create, clock_of(timer, sees_kernel ? ALL_TIME : USER_TIME), &delivery, &timer->id)) return false;
    read_clocks(timer);
    timer->period_end = now_of(timer);
    draw_tick(timer, period);
    PUBLISH(timer->is_running, true);
    return set_timer(timer);
}

void stop_ticks(struct tick_timer *timer) {
    if (__atomic_exchange_n(&timer->is_running, false, __ATOMIC_ACQ_REL)) syscall(SYS_timer_delete, timer->id);
}

struct tick_weights on_tick(struct tick_timer *timer, int64_t next_period) {
    struct tick_timer before = *timer;
    read_clocks(timer);
    int64_t user = timer->user - before.user, all = timer->all - before.all, weight = 0;
    for (; timer->due - tick / 2 <= now_of(timer); draw_tick(timer, next_period)) weight += timer->period;
    set_timer(timer);
    if (!sees_kernel) return (struct tick_weights){.user = weight, .unplaced = all - user};
    /* A signal that was meant for the tick before comes this late only from a long stay in the kernel. */
    bool was_in_kernel = before.due - before.all > 3 * tick / 2 || 2 * user < all;
    return was_in_kernel ? (struct tick_weights){.kernel = weight} : (struct tick_weights){.user = weight};
}
