#include "lifecycle/stopping.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lifecycle/signals.h"
#include "marks/marks.h"
#include "mpi/behaviours.h"
#include "process/agent.h"
#include "process/cpu_time.h"
#include "process/memory.h"
#include "sampling/samples.h"
#include "system/objects.h"
#include "system/settings.h"

enum { EXIT_SECONDS = 10, ABORT_SECONDS = 3 };

/* A script's command that took less than this, and made no call, does not wait for the agent. */
#define BRIEF_SECONDS 0.1

static bool finalised, has_tables, has_last_callback, is_destructed;

/* The thread that began the recording. */
static struct this_thread *first_thread;
static bool *first_is_main;
static struct writer *first_writer;

void (*flush_spans)(void);
void (*cut_short)(int64_t now);

void demote_first_thread(void) {
    if (first_is_main) *first_is_main = false;
}

void release_first_thread(void) {
    close_meter(&first_writer->meter);
    *first_thread = (struct this_thread){0};
}

struct reaped reaped_children(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    int64_t seconds = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec, microseconds = usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    return (struct reaped){.cpu = seconds * 1000000000 + microseconds * 1000, .peak_memory = usage.ru_maxrss * 1024};
}

void stop_recording(void) {
    header->end_children = reaped_children();
    if (is_main_thread) read_other_cpu();
    header->end_cpu = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    set_recording(false);
    note_unseen();
    finalised = tell_agent("F", -1);
}

void stop_in_child(void) {
    set_recording(false);
    finalised = has_tables = false;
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

void stop_at_finalize(void) {
    has_tables = true;
    has_last_callback = ask_for_last_callback();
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
        leave_last_words(NULL, 0, ENDED_FOR_CERTAIN);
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

/* Writes the last event of a process without MPI. It belongs to the thread that began the recording. If another
   thread exits, that one stops the recording and writes the event in its place, unless the first is inside a call.
   A provisional recording, which lets no call enter, ends in that way too. */
static void record_exit(void) {
    struct call call = {.function = &(struct function){.classic = CALL_process_exit}};
    if (cut_short) cut_short(ticks());
    if (is_main_thread && !is_provisional) {
        record_last_event(&call);
        return;
    }
    set_recording(false);
    call.start = call.end = ticks();
    if (OBSERVE(first_writer->taken) && OBSERVE(first_thread->epoch) == INSIDE_MPI) return;
    if (!is_main_thread) first_writer->metered_from = 0; /* a reading would be of this thread */
    enter_at(&call, first_writer, find_route(first_writer, CALL_process_exit, 0, 0, 0));
    leave(&call, 0);
}

static bool is_brief_command(void) {
    enum { START_AND_EXIT = 2 };
    return settings.launched && settings.launched != getpid() && is_without_mpi && header->site_count <= START_AND_EXIT &&
           ticks() - header->init_ticks < BRIEF_SECONDS * header->ticks_per_second;
}

/* A batch system may kill the agent as soon as the last rank has gone, so ranks wait for its last report. */
static void end_process(void) {
    if (recording && is_without_mpi && (is_provisional || !header->exit_status)) {
        record_exit();
        stop_recording();
    }
    if (finalised && !is_brief_command()) await_agent(EXIT_SECONDS);
}

/* If recording began before `main`, this comes after the destructors. */
static void keep_exit_status(int status, void *unused) {
    (void)unused;
    if (!header || header->pid != getpid()) return;
    give_way_to_signal();
    if (recording && (status || header->size > 1)) leave_last_words(NULL, 0, ENDED_FOR_CERTAIN);
    header->exit_status = status & 0xff;
    PUBLISH(header->has_exited, true);
    if (is_destructed) end_process();
}

static void (*real_exit)(int);

__attribute__((constructor)) static void bind_exit(void) { real_exit = next_symbol("_exit"); }

/* It may be called from a signal handler, so no other source is asked for what it holds back. */
EXPORT void _exit(int status) {
    if (header && header->pid == getpid() && !header->has_exited) {
        flush_spans = NULL, cut_short = NULL, is_destructed = true;
        keep_exit_status(status, NULL);
    }
    if (real_exit) real_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

void stop_at_exit(void) {
    if (!first_thread) on_exit(keep_exit_status, NULL);
    first_thread = &this_thread;
    first_is_main = &is_main_thread;
    first_writer = this_thread.writer;
}

/* `end_process` needs both the destructors and the exit status, so whichever of the two comes last calls it. */
__attribute__((destructor)) static void at_exit(void) {
    if (recording && is_without_mpi && flush_spans) flush_spans();
    flush_spans = NULL;
    is_destructed = true;
    if (header && header->has_exited) end_process();
}
