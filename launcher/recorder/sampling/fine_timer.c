#include "sampling/fine_timer.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampling/interrupts.h"
#include "system/clock.h"

/* Each takes one of the process's descriptors. Further threads have ticks alone. */
enum { MOST_EVENTS = 16 };

/* The kernel stops an event that has given twice so many signals without being renewed, so they cannot pile up. */
enum { SIGNALS_PER_RENEWAL = 32 };

/* Elsewhere the signal may follow the interrupt late enough to fall into a system call. */
#ifdef __x86_64__
enum { IS_PROMPT = true };
#else
enum { IS_PROMPT = false };
#endif

static struct descriptor events[MOST_EVENTS];
static bool taken[MOST_EVENTS];

/* If the kernel cannot queue an event's signal, it sends SIGIO, which ends the process. */
static bool has_room_for_signals(void) {
    enum { PLENTY = 4096 };
    struct rlimit limit;
    return !getrlimit(RLIMIT_SIGPENDING, &limit) && limit.rlim_cur >= PLENTY;
}

static bool open_event(struct descriptor *event, int counted, int64_t period) {
    /* From Linux 5.13. Without it, the next program would be sent a signal that it does not catch. */
    enum { REMOVE_ON_EXEC = 36 };
    struct perf_event_attr attributes = {.size = sizeof attributes, .type = PERF_TYPE_SOFTWARE, .config = counted,
                                         .sample_period = period, .disabled = 1, .exclude_kernel = 1, .exclude_hv = 1};
    ((uint8_t *)&attributes)[offsetof(struct perf_event_attr, read_format) + sizeof attributes.read_format + REMOVE_ON_EXEC / 8] |= 1 << REMOVE_ON_EXEC % 8;
    if (!keep_descriptor(event, syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC), true)) return false;
    return !fcntl(event->number, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, syscall(SYS_gettid)}) &&
           !fcntl(event->number, F_SETSIG, SAMPLE_SIGNAL) && !fcntl(event->number, F_SETFL, O_ASYNC) &&
           !ioctl(event->number, PERF_EVENT_IOC_REFRESH, 2 * SIGNALS_PER_RENEWAL);
}

static bool start_counting(struct fine_timer *timer, int counted, int64_t period) {
    int slot = 0;
    while (slot < MOST_EVENTS && !try_lock(&taken[slot])) slot++;
    if (slot == MOST_EVENTS) return false;
    *timer = (struct fine_timer){&events[slot], period, period, 0};
    if (!IS_PROMPT || !has_room_for_signals() || !open_event(timer->event, counted, period)) stop_fine_timer(timer);
    return timer->event;
}

bool start_fine_timer(struct fine_timer *timer, int64_t period) { return start_counting(timer, PERF_COUNT_SW_CPU_CLOCK, period); }

void start_fault_counter(struct fine_timer *counter) {
    enum { FAULTS_PER_SIGNAL = 3 };
    start_counting(counter, PERF_COUNT_SW_PAGE_FAULTS, FAULTS_PER_SIGNAL);
}

/* A child may still hold the event open. */
void stop_fine_timer(struct fine_timer *timer) {
    struct descriptor *event = timer->event;
    if (!event) return;
    timer->event = NULL;
    ioctl(number_of(event), PERF_EVENT_IOC_DISABLE, 0);
    close_descriptor(event);
    unlock(&taken[event - events]);
}

bool is_fine_timer_running(struct fine_timer *timer) {
    if (timer->event && number_of(timer->event) < 0) stop_fine_timer(timer);
    return timer->event;
}

/* Each renewal changes the period by up to a sixteenth, so that no program keeps step with it. */
int64_t on_fine_timer(struct fine_timer *timer, int64_t next_period) {
    int64_t weight = timer->event ? timer->period : 0;
    if (!weight || (++timer->signals < SIGNALS_PER_RENEWAL && next_period == timer->wanted)) return weight;
    int event = number_of(timer->event);
    timer->wanted = next_period;
    timer->period = next_period - next_period / 16 + mix(ticks(), 0) % (next_period / 8);
    ioctl(event, PERF_EVENT_IOC_PERIOD, &timer->period);
    ioctl(event, PERF_EVENT_IOC_REFRESH, timer->signals);
    timer->signals = 0;
    return weight;
}

void forget_fine_timers(void) {
    for (int slot = 0; slot < MOST_EVENTS; slot++) close_descriptor(&events[slot]), unlock(&taken[slot]);
}
