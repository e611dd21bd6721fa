#include "lifecycle.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent.h"
#include "behaviours.h"
#include "cpu_time.h"
#include "marks.h"
#include "memory.h"
#include "objects.h"
#include "payload.h"
#include "posix.h"
#include "prices.h"
#include "sampler.h"
#include "settings.h"
#include "sites.h"
#include "tools.h"
#include "torch_symbols.h"

enum { EXIT_SECONDS = 10, ABORT_SECONDS = 3 };

static bool initialised, finalised, used_sessions, has_tables, has_last_callback, is_destructed;

/* A session may be opened by any thread at any time, also while another is in MPI_Init. */
static bool choosing_level;

/* The thread that began the recording. */
static const struct this_thread *first_thread;
static struct writer *first_writer;

void (*flush_spans)(void);
void (*cut_short)(int64_t now);

static void run_untraced(const char *reason, const char *detail) {
    static char message[512];
    snprintf(message, sizeof message, "UThe application runs untraced: %s (%s).", reason, detail);
    tell_agent(message, -1);
}

/* A forked child shares our memory with its parent, and must not keep the parent's connection alive. */
static void stand_down(void) {
    set_recording(false);
    finalised = has_tables = choosing_level = false;
    close_descriptor(&sampler);
    disconnect_agent();
}

static bool is_spawned(void) {
    word parent = 0;
    mpi.Comm_get_parent(&parent);
    return parent != abi.comm_null;
}

static void end_with_mpi(void);

static int copy_nothing(word comm, int key, void *state, void *value, void *copy, int *has_copied) {
    (void)comm, (void)key, (void)state, (void)value, (void)copy;
    return *has_copied = false;
}

static int on_last_callback(void) { return end_with_mpi(), 0; }

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the latest first. Their callbacks are the
   application's, and may do much work, such as writing out a cache. So the run ends with ours, which is the earliest. */
static bool ask_for_last_callback(void) {
    int (*create_key)(void *, void *, int *, void *) = next_symbol("PMPI_Comm_create_keyval"), key;
    int (*set_attribute)(word, int, void *) = next_symbol("PMPI_Comm_set_attr"), (*free_key)(int *) = next_symbol("PMPI_Comm_free_keyval");
    if (!create_key || !set_attribute || !free_key || create_key(copy_nothing, on_last_callback, &key, NULL)) return false;
    bool is_set = !set_attribute(abi.self, key, NULL);
    free_key(&key);
    return is_set;
}

/* False if there is no room. */
static bool follow_mpi(void) {
    int level;
    has_last_callback = ask_for_last_callback();
    mpi.Query_thread(&level);
    if (level >= abi.thread_multiple || used_sessions) set_threaded();
    return has_tables = open_comms();
}

static void begin_recording(int function, struct frame caller, const struct descriptor *memory, const int64_t began[2]) {
    header->ticks_per_second = ticks_per_second(began);
    long_burst = settings.min_burst * header->ticks_per_second / 1e9;
    choose_counters();
    struct writer *writer = claim_writer(false);
    if (!writer || (!is_alone && !follow_mpi())) {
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
    writer->last_end = header->init_ticks = ticks();
    set_recording(tell_agent(is_alone ? "Hwithout MPI" : "H", number_of(memory)));
    start_sampler();
    first_thread = &this_thread;
    first_writer = this_thread.writer = this_thread.writers[0] = writer;
    is_main_thread = true;
    writer->epoch = epoch;
    begin_metering(writer);
}

static void end_process(void);

/* If recording began before `main`, this comes after the destructors. */
static void keep_exit_status(int status, void *unused) {
    (void)unused;
    if (!header || header->pid != getpid()) return;
    header->exit_status = status & 0xff;
    PUBLISH(header->has_exited, true);
    if (is_destructed) end_process();
}

static bool meet_agent(bool may_start_again) {
    if (!connect_agent()) return false;
    on_exit(keep_exit_status, NULL);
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

static void stop_recording(void) {
    if (is_main_thread) read_other_cpu();
    set_recording(false);
    note_unseen();
    finalised = tell_agent("F", -1);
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
    if (initialised || !wanted(began)) return;
    struct shape world = {.rank = rank, .size = size};
    if (!size || settings.size > 1) world = (struct shape){.rank = settings.rank, .size = settings.size};
    if (world.rank >= world.size || is_a_worker() || !meet_agent(true)) return;
    is_alone = true;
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
    is_alone = false;
    if (!recognise_mpi(header->library, sizeof header->library) || !is_the_same_job(shape_of(abi.world)) || !follow_mpi())
        stop_recording();
    else if (recorded)
        this_thread.epoch = this_thread.writer->epoch = epoch;
    return result;
}

int on_init(struct call *call) {
    int64_t began[2];
    if (is_alone && !initialised) return initialised = true, init_late(call);
    if (initialised || !wanted(began)) return forward(call);
    initialised = true;
    offer_as_tool();
    int result = forward(call);
    if (!result) start(call, began);
    this_thread.epoch = NEVER_RECORDED;
    return result;
}

static void pause_recording(bool wanted) {
    if (!recording || inside_mpi() || paused == wanted) return;
    note(NOTE_PAUSED);
    set_paused(wanted);
}

/* The last event has no length: the agent takes the rank's totals as final from here on. */
static void record_last_event(struct call *call) {
    /* An error handler may end the job from inside a call, or may have jumped out of one. */
    if (inside_mpi()) {
        this_thread.epoch = NEVER_RECORDED;
        note(NOTE_UNFINISHED_CALL);
    }
    pause_recording(false);
    if (flush_spans) flush_spans();
    if (!enter(call)) return;
    call->end = call->start;
    leave(call, 0);
}

/* The application's call of MPI_Finalize, while it is under way. */
static struct call *finalising;

/* Another tool lies between us and MPI, and has not yet passed MPI_Finalize on. Its calls are not the application's. */
static bool is_in_other_tool;

static void leave_other_tool(void) {
    if (is_in_other_tool) this_thread.epoch = NEVER_RECORDED;
    is_in_other_tool = false;
}

static void end_with_mpi(void) {
    if (!finalising) return;
    leave_other_tool();
    if (recording) {
        record_last_event(finalising);
        stop_recording();
    }
    if (has_tables) close_comms();
    has_tables = false;
}

int on_finalize(struct call *call) {
    if (finalising) return leave_other_tool(), forward(call);
    finalising = call;
    if (!has_last_callback || inside_mpi()) end_with_mpi();
    else if ((is_in_other_tool = *call->real != real_functions[CALL_Finalize][1])) this_thread.epoch = INSIDE_MPI;
    int result = forward(call);
    has_tables = false; /* if a callback has failed before ours, it is too late to ask MPI for anything */
    end_with_mpi();
    finalising = NULL;
    return result;
}

int on_abort(struct call *call) {
    if (recording) {
        record_last_event(call);
        set_recording(false);
        if (tell_agent("A", -1)) await_agent(ABORT_SECONDS);
    }
    return forward(call);
}

/* Both calls are recorded, so the bursts on either side of the pause are whole. */
int on_pcontrol(struct call *call, int level, word name) {
    mark_by_pcontrol(level, name);
    if (level == 1) pause_recording(false);
    int result = enter(call) ? on_plain(call) : forward(call);
    if (level == 0) pause_recording(true);
    return result;
}

/* A session has a thread level of its own, which can be higher than was asked for. So its calls may overlap. */
static void allow_for_session(void) {
    lock(&choosing_level);
    used_sessions = true;
    if (recording && !threaded) {
        memset(known_types, 0, sizeof known_types);
        if (is_alone || !set_threaded_if_alone()) {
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

static bool mpi_was_initialised(void) {
    int (*ask)(int *) = next_symbol("PMPI_Initialized"), answer = false;
    return ask && !ask(&answer) && answer;
}

static void explain_missed_start(void) {
    if (used_sessions) {
        if (connect_agent()) run_untraced("it never calls MPI_Init", "it uses only MPI sessions");
    } else if (lacks_torch_symbols()) {
        if (connect_agent()) run_untraced("its PyTorch is not one that the recorder knows", "it knows 2.13 and 2.14, on x86-64");
    } else if (mpi_was_initialised() && connect_agent()) {
        run_untraced("it started MPI past the recorder, as with dlsym on the library's handle, or RTLD_DEEPBIND",
                     "to be traced, open the library with RTLD_GLOBAL alone, and find its functions with RTLD_DEFAULT");
    }
}

/* NVTX looks for a tool once, at its first use, which may come before MPI_Init. */
__attribute__((constructor)) static void at_start(void) {
    KEEP_ERRNO;
    if (next_symbol("MPI_Init") && read_settings()) offer_as_tool();
}

/* Whichever thread exits, the run is that of the first. That one is given no new call, and its last event is written
   for it, unless it is in a call. */
static void record_exit(void) {
    struct call call = {.function = &(struct function){.classic = CALL_process_exit}};
    if (cut_short) cut_short(ticks());
    if (is_main_thread) {
        record_last_event(&call);
        return;
    }
    set_recording(false);
    call.start = call.end = ticks();
    if (OBSERVE(first_writer->taken) && OBSERVE(first_thread->epoch) == INSIDE_MPI) return;
    first_writer->metered_from = 0; /* a reading would be of this thread */
    enter_at(&call, first_writer, find_route(first_writer, CALL_process_exit, 0, 0, 0));
    leave(&call, 0);
}

/* A batch system may kill the agent as soon as the last rank has gone, so ranks wait for its last report. */
static void end_process(void) {
    if (recording && is_alone && !header->exit_status) {
        record_exit();
        stop_recording();
    }
    if (finalised) await_agent(EXIT_SECONDS);
}

/* The process ends here or with its exit status, whichever comes last. */
__attribute__((destructor)) static void at_exit(void) {
    if (recording && is_alone && flush_spans) flush_spans();
    flush_spans = NULL;
    is_destructed = true;
    if (header && header->has_exited) end_process();
    if (!initialised && !header && read_settings()) explain_missed_start();
}
