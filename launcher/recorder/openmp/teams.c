#include "openmp/teams.h"

#include <stdio.h>

#include "core/writer.h"
#include "lifecycle/alone.h"
#include "lifecycle/stopping.h"
#include "process/cpu_time.h"
#include "process/labels.h"
#include "system/clock.h"
#include "system/guard.h"

/* Where each thread leaves its work for the main thread. It may begin the next phase before the main thread has read
   the last, so even and odd phases have an entry each. */
static struct thread_slot {
    struct phase_work {
        int64_t useful, began, stopped; /* `useful` is since the region began */
    } phases[2];
    int64_t resumed; /* after its latest wait within a phase */
} __attribute__((aligned(64))) slots[MAX_TEAM];

/* Only the main thread uses this. */
static struct {
    struct label *label;
    struct writer *writer;
    int size, phase;
    int64_t since, call_ticks; /* when the phase or the serial code began, and the time in MPI until then */
    int64_t counted[MAX_TEAM];
} team __attribute__((aligned(64)));

static PER_THREAD struct {
    struct thread_slot *slot;
    int64_t useful, began;
    int64_t since; /* when it began to work, less its time in MPI until then */
    int phase, nested;
    bool working, is_known, is_only_thread;
} member;

HOT int64_t own_call_ticks(void) { return this_thread.writers[0] ? this_thread.writers[0]->call_ticks : 0; }

/* The label of a parallel region. Its name is the address of the code that first started it, if that is in the same
   module: that code may have a symbol where the region's body has none. */
static COLD struct label *describe(word code, word called_from) {
    KEEP_ERRNO;
    struct place place, caller;
    char name[24];
    GUARD(&adding_sites);
    locate(code_file_at(code), code + 1, &place);
    locate(code_file_at(called_from), called_from, &caller);
    if (!place.file) return other_label(LABELLED_TEAMS);
    snprintf(name, sizeof name, "%lld", (long long)(caller.file == place.file ? caller : place).offset);
    return find_label(LABELLED_TEAMS, name, header->text + place.file, place.offset);
}

HOT struct label *label_of(word code, word called_from) {
    static struct {
        word code;
        struct origin origin;
        struct label *label;
    } known[1 << REGION_BITS], *entry;
    entry = &known[slot_of(code, REGION_BITS)];
    if (unlikely(entry->code != code || !entry->label || !is_current(entry->origin))) {
        entry->code = code;
        entry->origin = origin_in(code_file_at(code));
        entry->label = describe(code, called_from);
    }
    return entry->label;
}

HOT struct parallel *totals_of(const struct label *label) { return &header->parallels[label - other_label(LABELLED_TEAMS)]; }

/* The time outside MPI since this was last asked. */
HOT int64_t lap(int64_t now) {
    int64_t call_ticks = team.writer->call_ticks, length = now - team.since - (call_ticks - team.call_ticks);
    team.since = now;
    team.call_ticks = call_ticks;
    return length > 0 ? length : 0;
}

bool begin_team(word code, struct frame caller) {
    static int64_t known_pauses = -1;
    if (unlikely(!recording_calls)) start_alone(caller);
    if (unlikely(!recording_calls || paused || !is_main_thread || team.label || member.nested || inside_mpi())) {
        member.nested++;
        return false;
    }
    if (is_without_mpi && !is_training) record_alone(CALL_omp_parallel, caller);
    team.label = label_of(code, caller.pc);
    team.writer = this_thread.writers[0];
    team.size = team.phase = 0;
    /* Serial time counts from the start, or from the end of a pause. */
    int64_t now = ticks();
    if (unlikely(known_pauses != ticks_paused(now))) {
        known_pauses = ticks_paused(now);
        team.since = known_pauses ? this_thread.writer->last_end : header->init_ticks;
        team.call_ticks = known_pauses ? own_call_ticks() : 0;
    }
    totals_of(team.label)->serial += lap(now);
    return true;
}

void leave_nested(void) { member.nested -= member.nested > 0; }

HOT void start_working(int64_t now) {
    member.working = true;
    member.since = now - own_call_ticks();
    member.began = member.began ?: now;
}

HOT void stop_working(int64_t now) {
    member.working = false;
    member.useful += now - own_call_ticks() - member.since;
    member.slot->phases[member.phase & 1] = (struct phase_work){member.useful, member.began, now};
}

/* A team's only thread starts no others and waits for none, so the clock need not be read for it. */
void join_team(int thread, int size) {
    if (!thread) team.size = size < MAX_TEAM ? size : MAX_TEAM;
    else if (unlikely(!member.is_known)) member.is_known = true, register_team_thread();
    member.slot = thread < MAX_TEAM ? &slots[thread] : NULL;
    __builtin_prefetch(member.slot, 1);
    member.useful = member.began = member.phase = member.nested = 0;
    member.is_only_thread = size == 1;
    start_working(member.is_only_thread ? team.since : ticks());
}

void leave_team(void) { member.slot = NULL; }

bool set_working(bool working) {
    bool was = member.working;
    if (!member.slot || member.is_only_thread || was == working) return was;
    if (working) start_working(member.slot->resumed = ticks());
    else stop_working(ticks());
    return was;
}

void count_wait_since(int64_t since) {
    if (member.slot && !member.is_only_thread && member.working) member.since += ticks() - since;
}

static void end_phase(int64_t now) {
    int64_t began = team.since, length = lap(now), sum = 0, most = 0, main_useful = 0;
    for (int thread = 0; thread < team.size; thread++) {
        const volatile struct phase_work *work = &slots[thread].phases[team.phase & 1];
        if (!team.phase) team.counted[thread] = 0;
        int64_t useful = work->stopped > began ? work->useful - team.counted[thread] : 0;
        if (useful <= 0) continue;
        team.counted[thread] += useful;
        if (useful > length) useful = length;
        sum += useful;
        if (!thread) main_useful = useful;
        if (useful > most) most = useful;
        add_range(LABELLED_TEAMS, team.label, (struct range){work->began, now, work->stopped, .thread = thread});
    }
    struct parallel *totals = totals_of(team.label);
    team.phase++;
    team.writer->meter.team_wait += length - main_useful;
    team.label->ticks += length;
    totals->thread_ticks += team.size * length;
    totals->useful += sum;
    totals->imbalance += team.size * most - sum;
}

void pass_barrier(void) {
    if (!member.slot || member.is_only_thread) return;
    int64_t now = ticks();
    if (!member.nested) {
        if (member.slot == slots && recording_calls) end_phase(now);
        member.phase++;
        member.began = 0;
    }
    if (!member.working) start_working(now);
}

static void count_region(int64_t now) {
    end_phase(now);
    team.label->count++;
    if (team.size > header->team_size) header->team_size = team.size;
}

void end_team(void) {
    int64_t now = ticks();
    if (member.working) member.slot = slots, stop_working(now);
    leave_team();
    if (recording_calls) count_region(now);
    team.label = NULL;
}

/* The process exits inside a region. A thread that has not stopped, or has gone on since, has worked until now. */
static void abandon_team(int64_t now) {
    if (!team.label) return;
    for (int thread = 0; thread < team.size; thread++) {
        struct phase_work *work = &slots[thread].phases[team.phase & 1];
        if (work->stopped <= team.since)
            *work = (struct phase_work){(team.phase ? team.counted[thread] : 0) + now - team.since, team.since, now};
        else if (slots[thread].resumed > work->stopped)
            *work = (struct phase_work){work->useful + now - slots[thread].resumed, work->began, now};
    }
    count_region(now);
}

__attribute__((constructor)) static void watch_for_exit(void) { cut_short = abandon_team; }
