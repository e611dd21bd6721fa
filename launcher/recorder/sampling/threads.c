#include "sampling/threads.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/memory.h"
#include "process/state.h"
#include "sampling/interrupts.h"
#include "sampling/samples.h"
#include "system/guard.h"
#include "system/objects.h"
#include "system/settings.h"

struct known_thread {
    struct known_thread *next, **link; /* `link` is what points to it, and NULL while it is not listed */
    pid_t id;
    bool has_room; /* for the handler, on its stack for signals */
    struct timers *timers;
};

/* What a new thread is to run. */
struct start {
    struct start *next;
    void *(*function)(void *), *argument;
};

static bool busy; /* the lock for all of these */
static struct known_thread *threads;
static POOL(struct start, 4096) starts;
static bool is_sampling;

static pthread_key_t thread_end;
static PER_THREAD struct known_thread known;

static void start_timers(const struct known_thread *thread) {
    if (!is_sampling || has_ended() || OBSERVE(thread->timers->ticks.is_running)) return;
    thread->timers->has_tried_fine = false;
    if (!thread->has_room || !start_ticks(&thread->timers->ticks, thread->id, sampling_period())) note(NOTE_NO_SAMPLING);
}

static void forget_thread(void *unused) {
    (void)unused;
    KEEP_ERRNO;
    if (!known.link) return;
    GUARD(&busy);
    stop_timers();
    if ((*known.link = known.next)) known.next->link = known.link;
    known.link = NULL;
    release_signal_stack();
}

void forget_threads(void) {
    unlock(&busy);
    is_sampling = false;
    threads = NULL;
    known = (struct known_thread){0};
}

/* The caller holds the lock. */
static void add_thread(void) {
    static bool has_key;
    has_key = has_key || !pthread_key_create(&thread_end, forget_thread);
    if (known.link || !has_key || pthread_setspecific(thread_end, &known)) return;
    known = (struct known_thread){threads, &threads, syscall(SYS_gettid), ensure_signal_stack(), &timers};
    if (threads) threads->link = &known.next;
    threads = &known;
    start_timers(&known);
}

bool sample_threads(void) {
    GUARD(&busy);
    if (!catch_samples(take_sample)) return false;
    is_sampling = true;
    add_thread();
    for (const struct known_thread *thread = threads; thread; thread = thread->next) start_timers(thread);
    if (timers.ticks.is_running && !timers.has_tried_fine) start_fine_timer(&timers.fine, sampling_period());
    timers.has_tried_fine = true;
    return timers.ticks.is_running;
}

static struct start adopt(struct start *given) {
    KEEP_ERRNO;
    struct start start = *given;
    GUARD(&busy);
    POOL_GIVE(starts, given);
    add_thread();
    return start;
}

static void *run_thread(void *given) {
    struct start start = adopt(given);
    return start.function(start.argument);
}

/* NULL if the thread is not to be sampled. One that is created before recording begins may be, later. */
static struct start *new_start(void *(*function)(void *), void *argument) {
    static bool has_asked, is_wanted;
    KEEP_ERRNO;
    GUARD(&busy);
    if (!has_asked) has_asked = true, is_wanted = (header || read_settings()) && settings.sampling;
    struct start *start = is_wanted ? POOL_TAKE(starts) : NULL;
    if (start) *start = (struct start){NULL, function, argument};
    return start;
}

static int after_creation(struct start *start, int error) {
    if (!start) return error;
    GUARD(&busy);
    if (is_sampling) catch_samples(take_sample);
    if (error) POOL_GIVE(starts, start);
    return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
    static __typeof__(pthread_create) *real;
    if (!real) real = next_symbol("pthread_create");
    struct start *start = new_start(function, argument);
    int error = start ? real(thread, attributes, run_thread, start) : real(thread, attributes, function, argument);
    return after_creation(start, error);
}

/* C11's function returns an int, which is the lower half of the same register. */
EXPORT int thrd_create(void *thread, void *(*function)(void *), void *argument) {
    static __typeof__(thrd_create) *real;
    if (!real) real = next_symbol("thrd_create");
    struct start *start = new_start(function, argument);
    int error = start ? real(thread, run_thread, start) : real(thread, function, argument);
    return after_creation(start, error);
}

/* A thread is not sampled while the application has given it a stack for signals on which ours might not fit. */
EXPORT int sigaltstack(const stack_t *wanted, stack_t *before) {
    if (!wanted || !known.link || known.id != syscall(SYS_gettid)) return syscall(SYS_sigaltstack, wanted, before);
    GUARD(&busy);
    int result = syscall(SYS_sigaltstack, wanted, before);
    KEEP_ERRNO;
    if (!(known.has_room = ensure_signal_stack())) stop_timers();
    start_timers(&known);
    return result;
}
