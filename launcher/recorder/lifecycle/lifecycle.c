#include "lifecycle/lifecycle.h"

#include <pthread.h>
#include <stdio.h>

#include "core/sites.h"
#include "io/open_files.h"
#include "io/posix.h"
#include "lifecycle/prices.h"
#include "lifecycle/signals.h"
#include "lifecycle/stopping.h"
#include "marks/tools.h"
#include "mpi/behaviours.h"
#include "process/agent.h"
#include "process/cpu_time.h"
#include "process/labels.h"
#include "sampling/sampler.h"
#include "system/objects.h"
#include "system/settings.h"

bool called_init, used_sessions;

/* A session may be opened by any thread at any time, also while another is in MPI_Init. */
static bool choosing_level;

void run_untraced(const char *reason, const char *detail) {
    static char message[512];
    snprintf(message, sizeof message, "UThe application runs untraced: %s (%s).", reason, detail);
    tell_agent(message, -1);
}

/* A forked child shares our memory with its parent, and must not keep the parent's connection alive. */
static void stand_down(void) {
    stop_in_child();
    choosing_level = false;
    disconnect_agent();
}

static bool is_spawned(void) {
    word parent = 0;
    mpi.Comm_get_parent(&parent);
    return parent != abi.comm_null;
}

/* False if there is no room. */
static bool follow_mpi(void) {
    int level;
    mpi.Query_thread(&level);
    if (level >= abi.thread_multiple || used_sessions) set_threaded();
    if (!open_comms()) return false;
    stop_at_finalize();
    return true;
}

/* A provisional recording's files and marks would take up the room of those that are to come. Files that are still
   open are looked up again. */
static void forget_provisional(void) {
    enum { MOST_DESCRIPTORS = 1 << 15 };
    release_first_thread();
    forget_labels(LABELLED_MARKS);
    forget_labels(LABELLED_IO);
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
        if (closing_file_at(descriptor)) opened_file_at(descriptor);
}

/* This is done once, also where a recording follows a provisional one. */
static void prepare_process(void) {
    choose_counters();
    follow_stdio();
}

/* Site 0 is where every thread's first burst comes from. After a provisional recording it is the process's start
   already, unless a call takes its place. */
static void add_first_site(int function, struct frame caller) {
    header->site_count = 0;
    if (!caller.pc || find_site(function, caller, &(struct shortcut){0}) == NOT_THE_USERS) placeless_site(function);
    header->site_count = header->site_count ?: 1;
}

/* As the agent is told it. */
static const char *program_name(void) {
    static char name[48];
    return strncpy(name, program_invocation_short_name, sizeof name - 1);
}

static bool say_hello(const struct descriptor *memory) {
    char provisional[64];
    snprintf(provisional, sizeof provisional, "Hprovisional %s", program_name());
    return tell_agent(is_provisional ? provisional : is_without_mpi ? "Hwithout MPI" : "H", number_of(memory));
}

static void begin_recording(int function, struct frame caller, const struct descriptor *memory, const int64_t began[2]) {
    bool follows_provisional = header->init_ticks;
    header->ticks_per_second = ticks_per_second(began);
    long_burst = settings.min_burst * header->ticks_per_second / 1e9;
    if (follows_provisional) forget_provisional();
    else prepare_process();
    struct writer *writer = claim_writer(false);
    if (!writer || (!is_without_mpi && !follow_mpi())) {
        run_untraced("the recorder could not make its tables", strerror(ENOMEM));
        return;
    }
    add_first_site(function, caller);
    note_unseen();
    if (prepare_sampler()) watch_signals();
    if (!is_provisional) time_prices(writer);
    read_other_cpu();
    header->init_other_cpu = header->other_cpu;
    header->init_children = reaped_children();
    header->init_cpu = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    writer->last_end = header->init_ticks = ticks();
    set_recording(say_hello(memory));
    start_sampler();
    this_thread.writer = this_thread.writers[0] = writer;
    is_main_thread = true;
    writer->epoch = epoch;
    stop_at_exit();
    begin_metering(writer);
}

static bool meet_agent(bool may_start_again) {
    withdraw_provisional();
    if (!connect_agent()) return false;
    withhold_settings(may_start_again);
    if (!is_provisional) pthread_atfork(NULL, NULL, stand_down);
    is_provisional = false;
    return true;
}

static void begin(int function, struct frame caller, struct shape world, const char *library, const int64_t began[2]) {
    struct descriptor memory;
    if (!create_memory(&memory, world.rank, world.size)) {
        run_untraced("the recorder could not make its shared memory", strerror(errno));
        return;
    }
    strcpy(header->library, library);
    lock(&choosing_level);
    begin_recording(function, caller, &memory, began);
    unlock(&choosing_level);
    close_descriptor(&memory);
}

static void start(struct call *call, const int64_t began[2]) {
    KEEP_ERRNO;
    static char library[sizeof header->library];
    bool known = recognise_mpi(library, sizeof library);
    if ((known && is_spawned()) || !meet_agent(false)) return;
    if (known) begin(call->function->classic, call->frame, shape_of(abi.world), library, began);
    else run_untraced("this MPI library is not one that the recorder knows", library);
}

bool may_start(void) {
    KEEP_ERRNO;
    return (!header || is_provisional) && read_settings();
}

static bool wanted(int64_t began[2]) {
    KEEP_ERRNO;
    if (!may_start()) return false;
    onlinetrace_clock(began);
    return true;
}

bool is_wanted(void) { return recording_calls || may_start(); }

void start_provisionally(void) {
    int64_t began[2];
    if (!wanted(began) || !connect_provisionally(program_name())) return;
    pthread_atfork(NULL, NULL, stand_down);
    is_provisional = is_without_mpi = true;
    begin(CALL_process_start, (struct frame){0}, (struct shape){.rank = 0, .size = 1}, "", began);
}

void withdraw_provisional(void) {
    if (!is_provisional) return;
    set_recording(false);
    is_without_mpi = false;
    demote_first_thread();
    tell_agent("W", -1);
    disconnect_agent();
}

void start_without_mpi(struct frame caller, int rank, int size) {
    KEEP_ERRNO;
    int64_t began[2];
    if (called_init || !wanted(began)) return;
    struct shape world = {.rank = rank, .size = size};
    if (!size || settings.size > 1) world = (struct shape){.rank = settings.rank, .size = settings.size};
    if (world.rank >= world.size || is_a_worker() || !meet_agent(true)) return;
    is_without_mpi = true;
    offer_as_tool();
    begin(CALL_process_start, caller, world, "", began);
}

static bool is_the_same_job(struct shape world) { return world.rank == header->rank && world.size == header->size; }

/* A program that began without MPI may still load it. */
static int init_late(struct call *call) {
    bool recorded = enter(call);
    int result = recorded ? on_plain(call) : forward(call);
    KEEP_ERRNO;
    if (result || !recording) return result;
    is_without_mpi = false;
    if (!recognise_mpi(header->library, sizeof header->library) || !is_the_same_job(shape_of(abi.world)) || !follow_mpi())
        stop_recording();
    else if (recorded)
        this_thread.epoch = this_thread.writer->epoch = epoch;
    return result;
}

int on_init(struct call *call) {
    int64_t began[2];
    if (is_without_mpi && !is_provisional && !called_init) return called_init = true, init_late(call);
    if (called_init || !wanted(began)) return forward(call);
    called_init = true;
    withdraw_provisional();
    offer_as_tool();
    int result = forward(call);
    if (!result) start(call, began);
    this_thread.epoch = NEVER_RECORDED;
    return result;
}

/* A session has a thread level of its own, which can be higher than was asked for. So its calls may overlap. */
static void allow_for_session(void) {
    lock(&choosing_level);
    used_sessions = true;
    withdraw_provisional();
    if (recording && !threaded && (is_without_mpi || !set_threaded_if_alone())) {
        note(NOTE_LATE_SESSION);
        stop_recording();
    }
    unlock(&choosing_level);
}

int on_session(struct call *call) {
    allow_for_session();
    return enter(call) ? on_plain(call) : forward(call);
}

/* NVTX looks for a tool once, at its first use, which may come before MPI_Init. */
__attribute__((constructor)) static void at_start(void) {
    KEEP_ERRNO;
    if (next_symbol("MPI_Init") && read_settings()) offer_as_tool();
}
