#include "mpi/requests.h"

HOT void start_send(struct request *send) {
    struct channel *channel = send->channel = find_channel(send->comm, send->rank, send->tag);
    if (unlikely(!channel)) {
        send->about.peer = translate(send->comm, send->rank);
        send->about.tag = send->tag;
        return;
    }
    send->about = channel->about;
    uint32_t index = channel->sent++;
    if (likely(!channel->sending++)) channel->overlapped = false;
    else if (channel->sender != &this_thread) channel->overlapped = true;
    channel->sender = &this_thread;
    send->about.ordinal = unlikely(channel->sent_lost) ? UNKNOWN_ORDINAL : as_ordinal(index);
}

/* MPI does not say which of two threads' overlapping sends goes first. */
HOT void confirm_send(struct request *send, bool ok) {
    struct channel *channel = send->channel;
    if (unlikely(!channel)) return;
    channel->sending--;
    channel->sent_lost |= !ok;
    if (unlikely(channel->overlapped)) send->about.ordinal = UNKNOWN_ORDINAL;
}

void start_operation(struct request *request, enum purpose purpose) {
    request->is.active = true;
    request->is.cancelled = false;
    if (purpose == SENDING) start_send(request);
    else if (purpose == RECEIVING) post_receive(request);
    else if (purpose == COLLECTING && request->about.comm)
        request->about.ordinal = as_ordinal(request->is.persistent ? request->index++ : request->comm->collectives++);
}

HOT void emit_for_request(struct call *call, struct request *request, int op, int64_t bytes, bool linked) {
    int64_t began = linked && request->writer == call->writer ? request->event : -1;
    call->flags |= request->flags;
    request->event = emit(call, op, request->about, bytes, began);
    request->writer = call->writer;
}

/* False if they do not count. */
HOT bool add_sent_bytes(const struct request *send) {
    struct channel *channel = send->channel;
    if (likely(channel && channel->total && !paused)) return *channel->total += send->bytes, true;
    int64_t *total = add_peer_bytes(send->about.peer, send->bytes);
    if (channel) channel->total = total;
    return total;
}

void report_start(struct call *call, struct request *request, enum purpose purpose, bool ok) {
    bool blocking = call->function->form == BLOCKING && !request->is.persistent;
    if (purpose == SENDING) confirm_send(request, ok);
    if (purpose == RECEIVING) {
        confirm_receive(request);
        if (unlikely(!ok)) doubt_receive(request);
    }
    if (unlikely(!ok)) return;
    call->edge->bytes += request->bytes;
    switch (purpose) {
    case SENDING:
        if (add_sent_bytes(request)) count_message(call->writer, request->bytes);
        emit_for_request(call, request, OP_SEND, request->bytes, false);
        break;
    case COLLECTING:
        emit_for_request(call, request, blocking ? OP_COLLECTIVE : OP_COLLECTIVE_START, request->bytes, false);
        break;
    case RECEIVING:
        if (blocking) break;
        request->about.ordinal = UNKNOWN_ORDINAL;
        emit_for_request(call, request, OP_POST, 0, false);
        break;
    default: emit_for_request(call, request, OP_NONE, request->bytes, false);
    }
}

HOT bool was_cancelled(const struct request *request, const int *status) {
    int cancelled = false;
    if (unlikely(request->is.cancelled) && status) mpi.Test_cancelled(status, &cancelled);
    return cancelled;
}

HOT void finish_receive(struct call *call, struct request *receive, const int *status) {
    /* MPICH can return an empty status for a persistent receive. */
    if (status && unlikely(status_source(status) < 0)) status = NULL;
    if (unlikely(!status && receive->is.doubtful)) {
        abandon_receive(receive);
        emit_for_request(call, receive, OP_DONE, 0, true);
        return;
    }
    match_receive(receive, status ? status_source(status) : 0, status ? status_tag(status) : 0);
    emit_for_request(call, receive, OP_RECV, status ? status_bytes(status) : 0, true);
    retire_receive(receive);
}

void finish_operation(struct call *call, struct request *request, const int *status) {
    static const uint8_t ops[] = {[SENDING] = OP_SEND_DONE, [COLLECTING] = OP_COLLECTIVE_DONE, [OTHER] = OP_DONE};
    if (unlikely(request->partner)) {
        emit_for_request(call, request->partner, ops[request->partner->purpose], 0, true);
        drop_request(request->partner);
        status = NULL; /* MPICH does not fill in the status of MPI_Isendrecv. */
    }
    if (was_cancelled(request, status)) {
        if (request->purpose == RECEIVING) withdraw_receive(request);
        if (request->purpose == SENDING && request->channel) request->channel->sent_lost = true;
        request->about.ordinal = UNKNOWN_ORDINAL;
        emit_for_request(call, request, OP_DONE, 0, true);
    } else if (request->purpose == RECEIVING) {
        finish_receive(call, request, status);
    } else {
        emit_for_request(call, request, ops[request->purpose], 0, true);
    }
    request->is.active = false;
    if (!request->is.persistent) drop_request(request);
}

void abandon_operation(struct request *request) {
    if (request->partner) drop_request(request->partner);
    if (request->is.active && request->purpose == RECEIVING) abandon_receive(request);
    if (request->is.active && request->is.cancelled && request->purpose == SENDING && request->channel)
        request->channel->sent_lost = true;
    request->is.active = false;
    if (!request->is.persistent) drop_request(request);
}

__attribute__((noinline)) void forget_operation(struct request *request) {
    unfile_request(request);
    request->is.persistent = false;
    abandon_operation(request);
}

/* For a request that has failed, or that the pool had no room for. We shall not see it start again or end, so its
   channel's count can no longer be trusted. */
static COLD void give_up(struct request *request, bool ok) {
    if (ok && request->is.persistent && request->purpose == RECEIVING) request->comm->receives_lost = true;
    if (ok && request->is.persistent && request->purpose == SENDING) {
        struct channel *channel = find_channel(request->comm, request->rank, request->tag);
        if (channel) channel->sent_lost = true;
    }
    if (request->is.active && request->purpose == RECEIVING) doubt_receive(request);
    request->is.persistent = false;
    abandon_operation(request);
}

void conclude(struct call *call, struct request *request, enum purpose purpose, bool ok, const int *status) {
    if (call->function->form != BLOCKING) {
        if (unlikely(!ok || !file_request(request, call, request_argument(call)))) give_up(request, ok);
    } else if (purpose != RECEIVING) {
        drop_comm(request->comm); /* the request is the caller's spare */
    } else if (likely(ok)) {
        finish_receive(call, request, status);
        drop_request(request);
    } else {
        give_up(request, ok);
    }
}
