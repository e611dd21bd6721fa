#include "sampling/samples.h"

#include "core/writer.h"
#include "sampling/codes.h"
#include "sampling/interrupts.h"
#include "sampling/registers.h"
#include "sampling/stacks.h"
#include "system/clock.h"
#include "system/guard.h"
#include "system/readable.h"
#include "system/settings.h"

/* Samples in a second of CPU time: many at first, for a short job. Then the rate falls as the run grows longer, which
   keeps the whole run's error as it is. A larger job gets as many samples as one of FULL_RANKS ranks, and a rank with
   more busy threads as many as one of FULL_THREADS. */
enum { FIRST_RATE = 499, FIRST_SECONDS = 2, LAST_RATE = 19, FULL_RANKS = 16, FULL_THREADS = 4 };
enum { SECOND = 1000000000 };

/* A fine timer takes ten times as long to set up as ticks, which a thread must have earned. */
enum { SHORT_THREAD_NS = 40000000 };

/* The thread that is taking a sample may have lost its core. The others then save their weights for their next. */
enum { LONGEST_WAIT_US = 100, LONGEST_LAST_WAIT_US = 200000 };

PER_THREAD struct timers timers;

static bool is_taking_sample;
static int64_t began, period;

static int64_t choose_period(int64_t now, int busy_threads) {
    if (settings.sampling > 0) return 1000L * SECOND / settings.sampling;
    double age = (now - began) / (FIRST_SECONDS * header->ticks_per_second);
    int64_t chosen = age < 1 ? SECOND / FIRST_RATE : age < FIRST_RATE / LAST_RATE ? age * SECOND / FIRST_RATE : SECOND / LAST_RATE;
    if (header->size > FULL_RANKS) chosen = chosen * header->size / FULL_RANKS;
    if (busy_threads > FULL_THREADS) chosen *= busy_threads / FULL_THREADS;
    return chosen < SECOND ? chosen : SECOND;
}

void reset_sampling_rate(void) { PUBLISH(period, choose_period(began = ticks(), 1)); }

int64_t sampling_period(void) { return OBSERVE(period); }

/* Ten times a second, from the CPU time that has been sampled meanwhile. */
static void review_rate(int64_t now, int64_t weight) {
    static int64_t reviewed, sampled;
    double seconds = (now - reviewed) / header->ticks_per_second;
    sampled += weight;
    if (seconds < 0.1 || sampled < 32 * period) return;
    PUBLISH(period, choose_period(now, sampled / (seconds * SECOND) + 0.5));
    reviewed = now, sampled = 0;
}

static bool wait_for_turn(int microseconds) {
    for (int64_t deadline = ticks() + microseconds * header->ticks_per_second / 1e6; !try_lock(&is_taking_sample);)
        if (ticks() > deadline) return false;
    return true;
}

static unsigned thread_flags(void) { return is_main_thread * TAKEN_IN_MAIN_THREAD | inside_mpi() * TAKEN_IN_MPI; }

static void record_one(const ucontext_t *context, int64_t weight, unsigned flags, bool at_page_fault) {
    record_sample(context, (struct sample){.weight = weight / 1e9, .thread = timers.ticks.thread,
                                           .flags = flags | thread_flags(), .at_page_fault = at_page_fault});
}

static void record(const ucontext_t *context, struct tick_weights weights) {
    static PER_THREAD struct tick_weights owed;
    owed.user += weights.user, owed.kernel += weights.kernel, owed.unplaced += weights.unplaced;
    if ((!weights.user && !weights.kernel && !weights.unplaced) || !wait_for_turn(LONGEST_WAIT_US)) return;
    forget_readable();
    if (weights.user) record_one(context, owed.user, 0, false), owed.user = 0;
    if (weights.kernel) record_one(context, owed.kernel, TAKEN_IN_KERNEL, !is_at_system_call(context)), owed.kernel = 0;
    if (weights.unplaced) record_one(NULL, owed.unplaced, TAKEN_IN_KERNEL, false), owed.unplaced = 0;
    review_rate(ticks(), weights.user + weights.kernel + weights.unplaced);
    unlock(&is_taking_sample);
}

static void record_fault(const ucontext_t *context) {
    if (!wait_for_turn(LONGEST_WAIT_US)) return;
    record_one(context, 0, 0, true);
    unlock(&is_taking_sample);
}

/* A thread that has our signal blocked may hold one of the locks that unwinding takes. */
static bool can_unwind(const ucontext_t *context) {
    uint64_t blocked;
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    return !(blocked >> (SAMPLE_SIGNAL - 1) & 1) && (context->uc_stack.ss_flags & SS_DISABLE || !context->uc_stack.ss_size || is_large_enough(&context->uc_stack));
}

void leave_last_words(const ucontext_t *context, int signal, unsigned how) {
    static ucontext_t here;
    bool only_blocks_signals = false;
    KEEP_ERRNO;
    GUARD(&only_blocks_signals);
    if (!sample_memory || !wait_for_turn(LONGEST_LAST_WAIT_US)) return;
    if (!context) getcontext(&here);
    record_last_words(!context ? &here : can_unwind(context) ? context : NULL, thread_flags(), signal, how);
    unlock(&is_taking_sample);
}

/* The job is short of memory, and the agent has gone. A call that is under way may still write to a page or two. */
static void stop_for_good(void) {
    set_recording(false);
    header->end_cpu = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    release_rings();
}

static void do_as_asked(void) {
    int64_t asked = OBSERVE(header->asked);
    if (asked == ASKED_STOP && recording) stop_for_good();
    if (asked == ASKED_FAULTS && !timers.has_tried_faults) start_fault_counter(&timers.faults);
    if (asked != ASKED_FAULTS) stop_fine_timer(&timers.faults);
    timers.has_tried_faults = asked == ASKED_FAULTS;
}

bool has_ended(void) { return !recording && header->end_cpu; }

void stop_timers(void) {
    stop_ticks(&timers.ticks);
    stop_fine_timer(&timers.fine);
    stop_fine_timer(&timers.faults);
}

void forget_timers(void) {
    unlock(&is_taking_sample);
    timers = (struct timers){0};
    forget_fine_timers();
}

/* Beside a fine timer, ticks are only for the kernel's time. Each costs two signals, so half as many are taken. */
static struct tick_weights weigh_tick(void) {
    bool is_fine = is_fine_timer_running(&timers.fine);
    struct tick_weights weights = on_tick(&timers.ticks, sampling_period() * (1 + is_fine));
    if (is_fine) {
        weights.user = 0;
    } else if (weights.user && !timers.has_tried_fine && timers.ticks.all > SHORT_THREAD_NS) {
        timers.has_tried_fine = true;
        start_fine_timer(&timers.fine, sampling_period());
    }
    return weights;
}

void take_sample(const siginfo_t *about, const ucontext_t *context) {
    if (!OBSERVE(timers.ticks.is_running)) return;
    int64_t start = ticks();
    bool is_tick = about->si_code == SI_TIMER, is_fault = !is_tick && timers.faults.event && about->si_fd == timers.faults.event->number;
    struct tick_weights weights =
        is_tick ? weigh_tick() : (struct tick_weights){.user = is_fault ? 0 : on_fine_timer(&timers.fine, sampling_period())};
    do_as_asked();
    if (has_ended()) stop_timers();
    else if (recording && !paused) is_fault ? record_fault(context) : record(context, weights);
    __atomic_fetch_add(&sample_memory->cost, ticks() - start, __ATOMIC_RELAXED);
}
