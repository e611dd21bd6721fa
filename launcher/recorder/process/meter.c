#include "process/meter.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/cpu_time.h"
#include "process/memory.h"
#include "process/state.h"
#include "system/clock.h"
#include "system/kernel.h"
#include "system/settings.h"

/* A burst that was off the CPU for less than this cannot have slept, so the kernel need not be asked. */
enum { SHORTEST_SLEEP_NS = 2000 };

/* A thread may spend so much on frequent readings at first, and one part in so many of the time that it is off the CPU. */
enum { FUNDS_MS = 20, LOST_PER_SPENT = 16 };

/* Groups that share the hardware take turns at each timer tick, which is at most 10 ms of CPU time. */
enum { LONGEST_TRIAL_NS = 25000000 };

static const struct counter {
    const char *name;
    uint32_t type;
    uint64_t config;
} known[] = {KNOWN_COUNTERS};

static struct counter chosen[MAX_COUNTERS];
static int chosen_count;

static bool add_counter(struct meter *meter, const struct counter *counter) {
    struct perf_event_attr attributes = {
        .size = sizeof attributes, .type = counter->type, .config = counter->config,
        .exclude_kernel = 1, .exclude_hv = 1,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
    int leader = number_of(&meter->counters[0]);
    if (meter->counter_count && leader < 0) return false;
    int opened = syscall(SYS_perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    bool added = keep_descriptor(&meter->counters[meter->counter_count], opened, true);
    meter->counter_count += added;
    return added;
}

/* If the application has closed one of the counters, the others' values change places. So the group is given up. */
static void read_counters(struct meter *meter, struct counts_read *counts) {
    counts->count = 0;
    if (!meter->counter_count) return;
    if (kernel_read(number_of(&meter->counters[0]), counts, sizeof *counts) > 0 && (int)counts->count == meter->counter_count)
        return;
    counts->count = 0;
    close_meter(meter);
    note(NOTE_COUNTERS_CLOSED);
}

/* A group runs whole or not at all, and the NMI watchdog or pinned events can keep it off the hardware for good. */
static bool is_running(struct meter *meter) {
    struct counts_read before, after;
    read_counters(meter, &before);
    int64_t deadline = nanoseconds(CLOCK_THREAD_CPUTIME_ID) + LONGEST_TRIAL_NS;
    do read_counters(meter, &after);
    while (after.count && after.running == before.running && nanoseconds(CLOCK_THREAD_CPUTIME_ID) < deadline);
    return after.count && after.running != before.running;
}

/* Whether it counts together with those already chosen. */
static bool try_counter(const struct counter *counter) {
    struct meter trial = {0};
    open_meter(&trial);
    bool counts = trial.counter_count == chosen_count && add_counter(&trial, counter) && is_running(&trial);
    close_meter(&trial);
    return counts;
}

static bool find_counter(const char *name, struct counter *counter) {
    for (size_t i = 0; i < LENGTH(known); i++)
        if (!strcmp(name, known[i].name)) {
            *counter = known[i];
            return true;
        }
    char *end;
    *counter = (struct counter){name, PERF_TYPE_RAW, strtoull(name + 1, &end, 16)};
    return name[0] == 'r' && name[1] && !*end;
}

void choose_counters(void) {
    bool missed = false;
    char *rest;
    for (char *name = strtok_r(settings.counters, ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        struct counter *counter = &chosen[chosen_count];
        if (chosen_count < MAX_COUNTERS && find_counter(name, counter) && try_counter(counter))
            snprintf(header->counters[chosen_count++], sizeof *header->counters, "%s", name);
        else
            missed = true;
    }
    if (missed) note(chosen_count ? NOTE_SOME_COUNTERS : NOTE_NO_COUNTERS);
}

void open_meter(struct meter *meter) {
    for (int i = 0; i < chosen_count; i++)
        if (!add_counter(meter, &chosen[i])) {
            close_meter(meter);
            return;
        }
}

void close_meter(struct meter *meter) {
    while (meter->counter_count) close_descriptor(&meter->counters[--meter->counter_count]);
}

static int64_t sleeps(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nvcsw;
}

bool has_funds(const struct meter *meter) { return meter->spent < FUNDS_MS * header->ticks_per_second / 1000; }

/* Reads the CPU clock. Returns the nanoseconds for which the thread was off the CPU since it was last read so. */
static int64_t advance(struct meter *meter) {
    int64_t cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID), now = ticks();
    double tick_ns = 1e9 / header->ticks_per_second;
    int64_t lost = meter->started ? (now - meter->started) * tick_ns - (cpu - meter->cpu) : 0;
    if (lost > SHORTEST_SLEEP_NS) meter->spent -= lost / tick_ns / LOST_PER_SPENT;
    if (meter->spent < 0) meter->spent = 0;
    meter->cpu = cpu, meter->started = now;
    return lost;
}

void read_meter_late(struct meter *meter, struct burst *burst) {
    KEEP_ERRNO;
    double tick_ns = 1e9 / header->ticks_per_second;
    int64_t before = (burst->start - meter->started) * tick_ns, wall = (burst->end - burst->start) * tick_ns;
    int64_t lost = advance(meter), slept_before = meter->sleeps;
    if (lost > SHORTEST_SLEEP_NS) meter->sleeps = sleeps();
    /* A sleep may be one in which other threads worked for this one, and only a whole reading can tell. */
    if (meter->sleeps == slept_before && (lost < wall / 100 || lost > 2 * before))
        burst->cpu = lost <= 0 ? wall : lost < wall ? wall - lost : 0;
}

void start_meter(struct meter *meter) {
    KEEP_ERRNO;
    if (is_main_thread) watch_other_threads();
    meter->sleeps = sleeps();
    meter->team_wait = 0;
    advance(meter);
    read_counters(meter, &meter->before);
}

void read_meter(struct meter *meter, struct burst *burst) {
    KEEP_ERRNO;
    struct counts_read after;
    const struct counts_read *before = &meter->before;
    read_counters(meter, &after);
    int64_t cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - meter->cpu;
    double tick_ns = 1e9 / header->ticks_per_second;
    int64_t metered = (ticks() - meter->started) * tick_ns, wall = (burst->end - burst->start) * tick_ns;
    burst->cpu = cpu < wall ? cpu : wall;
    if (metered - cpu > SHORTEST_SLEEP_NS) burst->slept = sleeps() - meter->sleeps;
    /* Sleeping in an OpenMP barrier counts as CPU time, as spinning there would. The report already counts that wait
       as the threads' imbalance, and must not count it again as time off the CPU. */
    if (burst->slept && meter->team_wait) {
        cpu += meter->team_wait * tick_ns;
        burst->cpu = cpu < wall ? cpu : wall;
    }
    if (burst->slept && is_main_thread) burst->cpu += worked_in_place(wall - burst->cpu);
    /* When the kernel shares the hardware between groups, a count covers only part of the burst. */
    if (!after.count || !before->count || after.enabled - before->enabled != after.running - before->running) return;
    for (int i = 0; i < meter->counter_count; i++) burst->counters[i] = after.values[i] - before->values[i];
}
