#include "sampling/samples.h"

#include "core/writer.h"
#include "sampling/codes.h"
#include "sampling/stacks.h"
#include "system/clock.h"
#include "system/settings.h"

/* Samples in a second of CPU time: many at first, for a short job. Then the rate falls as the run grows longer, which
   keeps the whole run's error as it is. A larger job gets as many samples as one of FULL_RANKS ranks, and a rank with
   more busy threads as many as one of FULL_THREADS. */
enum { FIRST_RATE = 499, FIRST_SECONDS = 3, LAST_RATE = 19, FULL_RANKS = 16, FULL_THREADS = 4 };
enum { SECOND = 1000000000 };

/* A fine timer takes ten times as long to set up as ticks, which a thread must have earned. */
enum { SHORT_THREAD_NS = 40000000 };

/* The thread that is taking a sample may have lost its core. The others then save their weights for their next. */
enum { LONGEST_WAIT_US = 100 };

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

static void record(const ucontext_t *context, struct tick_weights weights) {
    static PER_THREAD struct tick_weights owed;
    owed.user += weights.user, owed.kernel += weights.kernel, owed.unplaced += weights.unplaced;
    if (!weights.user && !weights.kernel && !weights.unplaced) return;
    for (int64_t deadline = ticks() + LONGEST_WAIT_US * header->ticks_per_second / 1e6; !try_lock(&is_taking_sample);)
        if (ticks() > deadline) return;
    unsigned flags = is_main_thread * TAKEN_IN_MAIN_THREAD | inside_mpi() * TAKEN_IN_MPI;
    if (weights.user) record_sample(context, owed.user, flags), owed.user = 0;
    if (weights.kernel) record_sample(context, owed.kernel, flags | TAKEN_IN_KERNEL), owed.kernel = 0;
    if (weights.unplaced) record_sample(NULL, owed.unplaced, flags | TAKEN_IN_KERNEL), owed.unplaced = 0;
    review_rate(ticks(), weights.user + weights.kernel + weights.unplaced);
    unlock(&is_taking_sample);
}

bool has_ended(void) { return !recording && header->end_cpu; }

void stop_timers(void) {
    stop_ticks(&timers.ticks);
    stop_fine_timer(&timers.fine);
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
    struct tick_weights weights =
        about->si_code == SI_TIMER ? weigh_tick() : (struct tick_weights){.user = on_fine_timer(&timers.fine, sampling_period())};
    if (has_ended()) stop_timers();
    else if (recording && !paused) record(context, weights);
    __atomic_fetch_add(&sample_memory->cost, ticks() - start, __ATOMIC_RELAXED);
}
