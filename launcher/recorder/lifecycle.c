/* Recording begins after MPI_Init and ends at MPI_Finalize. Whatever fails here, the application runs on. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "agent.h"
#include "behaviours.h"
#include "memory.h"
#include "prices.h"
#include "settings.h"
#include "sites.h"

enum { EXIT_SECONDS = 10, ABORT_SECONDS = 3 };

static bool initialised, finalised, used_sessions;

static void run_untraced(const char *reason, const char *detail) {
    char message[512];
    snprintf(message, sizeof message, "UThe application runs untraced: %s (%s).", reason, detail);
    tell_agent(message, -1);
}

/* A forked child shares our memory with its parent, and must not keep the parent's connection alive. */
static void stand_down(void) {
    set_state(false, false);
    finalised = used_sessions = false;
    disconnect_agent();
}

static bool is_spawned(void) {
    word parent = 0;
    mpi.Comm_get_parent(&parent);
    return parent != abi.comm_null;
}

static void begin_recording(struct call *call, int memory, const int64_t began[2]) {
    int level;
    mpi.Query_thread(&level);
    threaded = level >= abi.thread_multiple;
    header->ticks_per_second = ticks_per_second(began);
    long_burst = settings.min_burst * header->ticks_per_second / 1e9;
    choose_counters();
    struct writer *writer = claim_writer(false);
    if (!writer || !open_comms()) {
        run_untraced("the recorder could not make its tables", strerror(ENOMEM));
        return;
    }
    /* Site 0 is where every thread's first burst comes from. */
    if (find_site(call->function->classic, call->frame, &(struct shortcut){0}) == NOT_THE_USERS)
        placeless_site(call->function->classic);
    note_devices();
    time_prices(writer);
    writer->last_end = header->init_ticks = ticks();
    set_state(tell_agent("H", memory), false);
    this_thread.writer = this_thread.writers[0] = writer;
    writer->epoch = epoch;
    begin_metering(writer);
}

static void start(struct call *call, const int64_t began[2]) {
    KEEP_ERRNO;
    char library[sizeof header->library];
    bool known = recognise_mpi(library, sizeof library);
    if ((known && is_spawned()) || !connect_agent()) return;
    withhold_settings();
    pthread_atfork(NULL, NULL, stand_down);
    if (!known) {
        run_untraced("this MPI library is not one that the recorder knows", library);
        return;
    }
    struct shape world = shape_of(abi.world);
    int memory = create_memory(world.rank, world.size);
    if (memory < 0) {
        run_untraced("the recorder could not make its shared memory", strerror(errno));
        return;
    }
    strcpy(header->library, library);
    begin_recording(call, memory, began);
    close(memory);
}

static bool wanted(int64_t began[2]) {
    KEEP_ERRNO;
    if (!read_settings()) return false;
    onlinetrace_clock(began);
    return true;
}

int on_init(struct call *call) {
    int64_t began[2];
    if (initialised || !wanted(began)) return forward(call);
    initialised = true;
    int result = forward(call);
    if (!result) start(call, began);
    this_thread.epoch = NEVER_RECORDED;
    return result;
}

static void set_paused(bool wanted) {
    if (!recording || inside_mpi() || paused == wanted) return;
    note(NOTE_PAUSED);
    set_state(true, wanted);
}

/* The last event has no length: the agent takes the rank's totals as final from here on. */
static void record_last_event(struct call *call) {
    /* An error handler may end the job from inside a call, or may have jumped out of one. */
    if (inside_mpi()) {
        this_thread.epoch = NEVER_RECORDED;
        note(NOTE_UNFINISHED_CALL);
    }
    set_paused(false);
    if (!enter(call)) return;
    call->end = call->start;
    leave(call, 0);
}

int on_finalize(struct call *call) {
    if (recording) {
        record_last_event(call);
        set_state(false, false);
        note_devices();
        close_comms();
        finalised = tell_agent("F", -1);
    }
    return forward(call);
}

int on_abort(struct call *call) {
    if (recording) {
        record_last_event(call);
        set_state(false, false);
        if (tell_agent("A", -1)) await_agent(ABORT_SECONDS);
    }
    return forward(call);
}

/* Both calls are recorded, so the bursts on either side of the pause are whole. */
int on_pcontrol(struct call *call, int level) {
    if (level == 1) set_paused(false);
    int result = enter(call) ? on_plain(call) : forward(call);
    if (level == 0) set_paused(true);
    return result;
}

int on_session(struct call *call) {
    used_sessions = true;
    return enter(call) ? on_plain(call) : forward(call);
}

/* A batch system may kill the agent as soon as the last rank has gone, so ranks wait for its last report. */
__attribute__((destructor)) static void at_exit(void) {
    if (finalised) await_agent(EXIT_SECONDS);
    if (used_sessions && !initialised && read_settings() && connect_agent())
        run_untraced("it never calls MPI_Init", "it uses only MPI sessions");
}
