#include "lifecycle/lifecycle.h"

#include <pthread.h>
#include <stdio.h>

#include "core/sites.h"
#include "io/posix.h"
#include "lifecycle/prices.h"
#include "lifecycle/stopping.h"
#include "marks/tools.h"
#include "mpi/behaviours.h"
#include "mpi/payload.h"
#include "process/agent.h"
#include "process/cpu_time.h"
#include "process/memory.h"
#include "process/sampler.h"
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
    close_descriptor(&sampler);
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

static void begin_recording(int function, struct frame caller, const struct descriptor *memory, const int64_t began[2]) {
    header->ticks_per_second = ticks_per_second(began);
    long_burst = settings.min_burst * header->ticks_per_second / 1e9;
    choose_counters();
    struct writer *writer = claim_writer(false);
    if (!writer || (!is_without_mpi && !follow_mpi())) {
        run_untraced("the recorder could not make its tables", strerror(ENOMEM));
        return;
    }
    /* Site 0 is where every thread's first burst comes from. */
    if (!caller.pc || find_site(function, caller, &(struct shortcut){0}) == NOT_THE_USERS) placeless_site(function);
    note_unseen();
    follow_stdio();
    prepare_sampler();
    time_prices(writer);
    read_other_cpu();
    header->init_cpu = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    writer->last_end = header->init_ticks = ticks();
    set_recording(tell_agent(is_without_mpi ? "Hwithout MPI" : "H", number_of(memory)));
    start_sampler();
    this_thread.writer = this_thread.writers[0] = writer;
    is_main_thread = true;
    writer->epoch = epoch;
    stop_at_exit();
    begin_metering(writer);
}

static bool meet_agent(bool may_start_again) {
    if (!connect_agent()) return false;
    withhold_settings(may_start_again);
    pthread_atfork(NULL, NULL, stand_down);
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

static bool wanted(int64_t began[2]) {
    KEEP_ERRNO;
    if (header || !read_settings()) return false;
    onlinetrace_clock(began);
    return true;
}

bool is_wanted(void) {
    KEEP_ERRNO;
    return recording || (!header && read_settings());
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
    if (is_without_mpi && !called_init) return called_init = true, init_late(call);
    if (called_init || !wanted(began)) return forward(call);
    called_init = true;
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
    if (recording && !threaded) {
        memset(known_types, 0, sizeof known_types);
        if (is_without_mpi || !set_threaded_if_alone()) {
            note(NOTE_LATE_SESSION);
            stop_recording();
        }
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
