/* One-sided calls, and calls that are only timed or watched. */
#include "mpi/behaviours.h"
#include "mpi/payload.h"

int on_free_type(struct call *call, word freed) {
    if (recording_calls && freed) PUBLISH(*type_slot(handle_at(freed, 0)), 0);
    return forward(call);
}

int on_plain(struct call *call) { return leave(call, run(call, NO_ENVELOPE)); }

void report_transfer(struct call *call, int op, struct envelope about, int64_t bytes, enum direction direction) {
    int64_t event = emit(call, op, about, bytes, -1);
    hold();
    if (direction == OUT) {
        call->edge->bytes += bytes;
        add_peer_bytes(about.peer, bytes);
    }
    if (call->function->form == IMMEDIATE) {
        struct request spare, *request = new_request(&spare, true, OTHER, find_comm(COMM, abi.self), NO_RANK, -1);
        start_operation(request, OTHER);
        request->about = about;
        request->writer = call->writer;
        request->event = event;
        conclude(call, request, OTHER, true, NULL);
    }
    release();
}

int on_access(struct call *call, word handle, int target, enum direction direction) {
    hold();
    struct comm *window = find_comm(WINDOW, handle);
    struct envelope about = {world_rank(window, target), -1, window->id, UNKNOWN_ORDINAL};
    release();
    int result = run(call, about);
    if (!result) report_transfer(call, OP_RMA, about, target == abi.proc_null ? 0 : payload(call, NULL), direction);
    return leave(call, result);
}
