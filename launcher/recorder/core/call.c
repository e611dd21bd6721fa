#include "core/call.h"

/* Gives the thread the writer for the present state. The time before a thread's first call, or before its first after
   a pause, is not counted as a burst. */
static COLD bool choose_writer(bool *resumed) {
    unsigned now = OBSERVE(epoch);
    if (!recording_calls) return false;
    bool hidden = paused;
    struct writer *writer = this_thread.writers[hidden] ?: claim_writer(hidden);
    if (!writer) return false;
    if (this_thread.writer) stop_polling(this_thread.writer);
    *resumed = this_thread.writers[hidden] && writer->epoch != now;
    if (*resumed || !this_thread.writers[hidden]) writer->last_end = ticks();
    this_thread.writer = this_thread.writers[hidden] = writer;
    this_thread.epoch = writer->epoch = now;
    return true;
}

bool enter(struct call *call) {
    bool resumed = false;
    if (unlikely(this_thread.epoch != epoch) && (!recording_calls || inside_mpi() || !choose_writer(&resumed))) return false;
    call->start = ticks();
    struct writer *writer = this_thread.writer;
    int function = call->function->classic;
    struct frame frame = call->frame;
    const struct route *route = known_route(writer, function, frame);
    if (!route && !(route = find_route(writer, function, frame.pc, frame.sp, frame.fp))) return false;
    this_thread.epoch = INSIDE_MPI;
    enter_at(call, writer, route);
    if (resumed) call->flags = FLAG_RESUMED;
    return true;
}

__attribute__((noinline))
int intercept(const struct function *function, void *const *real, word *args, word pc, word sp, word fp) {
    struct call call;
    call.args = args;
    call.function = function;
    call.real = real;
    call.frame = (struct frame){pc, sp, fp};
    if (unlikely(!*real) && !bind_mpi()) return NO_SUCH_FUNCTION;
    return call.function->enters_itself || enter(&call) ? call.function->record(&call) : forward(&call);
}
