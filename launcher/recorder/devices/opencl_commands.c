#include "devices/opencl_commands.h"

#include <stdarg.h>

#include "core/call.h"
#include "devices/opencl_queues.h"
#include "devices/spans.h"

struct pending {
    struct pending *next;
    struct lane_span span;
};
static POOL(struct pending, 16384) pendings;
static bool busy;

static void give_back(struct pending *pending, word event) {
    opencl[clReleaseEvent](event);
    if (!recording_calls) return; /* in a forked child, the lock may be held for good */
    lock(&busy);
    POOL_GIVE(pendings, pending);
    unlock(&busy);
}

static int64_t time_of(word event, unsigned what) {
    uint64_t time;
    return (int)opencl[clGetEventProfilingInfo](event, what, sizeof time, &time, NULL) ? 0 : time;
}

/* The device has its own clock. A command was queued during the call that launched it, so its times are placed
   relative to that call. */
static void on_completion(word event, int status, struct pending *pending) {
    KEEP_ERRNO;
    int64_t queued = time_of(event, COMMAND_QUEUED), start = time_of(event, COMMAND_START), end = time_of(event, COMMAND_END);
    if (recording_calls && status == COMPLETE && queued && start && end) {
        struct lane_span span = pending->span;
        int64_t now = ticks();
        span.start = span.launched + as_ticks(start - queued);
        span.end = span.start + as_ticks(end - start);
        if (span.end > now) span.end = now;
        finish_span(span);
    }
    give_back(pending, event);
}

/* Takes over one reference to the event. */
static void follow(word event, struct lane_span span) {
    lock(&busy);
    struct pending *pending = POOL_TAKE(pendings);
    unlock(&busy);
    if (!pending) {
        opencl[clReleaseEvent](event);
        return;
    }
    pending->span = span;
    if ((int)opencl[clSetEventCallback](event, COMPLETE, on_completion, pending)) give_back(pending, event);
}

struct command {
    const char *function;
    int place, arity, event, blocks, bytes, region;
    const char *name; /* none for a kernel */
};

static int64_t bytes_of(const struct command *command, const word *args) {
    const size_t *region = (const size_t *)args[command->region];
    return command->bytes ? (int64_t)args[command->bytes] : command->region ? (int64_t)(region[0] * region[1] * region[2]) : UNKNOWN;
}

static word pass_on(const struct command *command, const word *a) {
    return opencl[command->place](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
}

static word enqueue(const struct command *command, word *args, struct frame caller) {
    if (!recording_calls || paused) return pass_on(command, args);
    int lane = find_queue(args[0]);
    if (lane < 0) return note(NOTE_DROPPED_SPANS), pass_on(command, args);
    word our_event = 0, *users_event = (word *)args[command->event];
    if (!users_event) args[command->event] = (word)&our_event;
    int64_t start = ticks(), launched = start + as_ticks(100);
    word result = pass_on(command, args);
    /* A map returns its pointer, and has an argument for its error after its event. */
    if (command->event + 1 < command->arity ? !result : (int)result) return result;
    KEEP_ERRNO;
    char kernel[256] = "(a kernel with a long name)";
    if (!command->name) opencl[clGetKernelInfo](args[1], KERNEL_FUNCTION_NAME, sizeof kernel, kernel, NULL);
    if (users_event) opencl[clRetainEvent](our_event = *users_event);
    follow(our_event, launch_span(command->name ? KIND_COPY : KIND_KERNEL, command->name ?: kernel, device_of_queue(lane), lane,
                            bytes_of(command, args), launched));
    bool blocks = command->blocks && (uint32_t)args[command->blocks];
    finish_host_call(blocks ? KIND_WAIT : KIND_RUNTIME, command->function, start, blocks ? lane : UNKNOWN, caller);
    return result;
}

int on_clFinish(word handle) {
    if (!recording_calls) return opencl[clFinish](handle);
    int64_t start = ticks();
    int error = opencl[clFinish](handle);
    int lane = find_queue(handle);
    finish_host_call(KIND_WAIT, "clFinish", start, lane < 0 ? UNKNOWN : lane, (struct frame){CALLER});
    return error;
}

int on_clWaitForEvents(unsigned count, const word *events) {
    if (!recording_calls) return opencl[clWaitForEvents](count, events);
    int64_t start = ticks();
    int error = opencl[clWaitForEvents](count, events);
    finish_host_call(KIND_WAIT, "clWaitForEvents", start, UNKNOWN, (struct frame){CALLER});
    return error;
}

#define WRAPPER(name, ...)                                                \
    word on_##name(word queue, ...) {                                     \
        static const struct command command = {#name, __VA_ARGS__};       \
        word args[MOST_WORDS] = {queue};                                  \
        va_list rest;                                                     \
        va_start(rest, queue);                                            \
        for (int i = 1; i < command.arity; i++) args[i] = va_arg(rest, word); \
        va_end(rest);                                                     \
        return enqueue(&command, args, (struct frame){CALLER});           \
    }
COMMANDS(WRAPPER)
