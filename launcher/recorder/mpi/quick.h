/* The commonest calls in their commonest state, in as few instructions as will do: calls do not overlap, the channel
   and the type are known, and no receive is in doubt.

   Each function returns false before it has changed anything, and the call's behaviour then runs. The two
   must leave the same records and tables. Nothing before the real function calls anything, so its
   arguments stay in their registers. */
#pragma once

#include "mpi/payload.h"
#include "mpi/requests.h"

/* Nothing here ends a run of failed polls. */
HOT const struct route *quick_route(struct call *call) {
    return likely(this_thread.epoch == quick_epoch && !this_thread.writer->polling) ? usual_route(call) : NULL;
}

/* An envelope that was written a while ago is best copied in one piece. */
HOT void copy_envelope(struct event *event, const struct envelope *about) {
    _Static_assert(offsetof(struct event, ordinal) - offsetof(struct event, peer) == offsetof(struct envelope, ordinal),
                   "the event's fields have moved");
    memcpy((char *)event + offsetof(struct event, peer), about, sizeof *about);
}

/* Writes the call's event as it will be if the call succeeds, and runs the real function. What can be done before that
   is, so that little has to be kept across it. */
HOT struct event *quick_run(struct call *call, const struct route *route, int *result, int op,
                            const struct envelope *about, int32_t ordinal, int64_t bytes) {
    struct writer *writer = call->writer;
    this_thread.epoch = INSIDE_MPI;
    take_route(call, route);
    call->end = 0;
    copy_envelope(writer->slot, about);
    complete_draft(call, op, ordinal, bytes, 0);
    writer->last_site = call->site;
    writer->sites[call->site].occurrences++;
    *result = forward(call);
    struct event *event = writer->slot;
    int64_t end = counter(), length = end - event->start;
    if (unlikely(length < 0)) end = event->start, length = 0;
    call->edge->call_ticks += length;
    writer->call_ticks += length;
    call->end = writer->last_end = event->end = end;
    return event;
}

HOT bool quick_leave(struct call *call) {
    struct writer *writer = call->writer;
    publish_event(writer);
    this_thread.epoch = writer->epoch;
    if (unlikely(writer->sites[writer->last_site].credit)) consider_metering(writer);
    return true;
}

HOT bool quick_failure(struct call *call, struct event *event) {
    event->op = OP_NONE;
    event->bytes = 0;
    copy_envelope(event, &NO_ENVELOPE);
    return quick_leave(call);
}

/* Files a request for the event that is open. */
HOT struct request *quick_request(struct call *call, enum purpose purpose, struct channel *channel) {
    struct request *request = new_request(NULL, true, purpose, channel->comm, channel->rank, channel->tag);
    request->is.active = true;
    request->channel = channel;
    request->about = channel->about;
    request->writer = call->writer;
    request->event = call->writer->head;
    file_request(request, call, request_argument(call));
    return request;
}

HOT bool sends_in_order(const struct channel *channel) { return channel && channel->total && !channel->sent_lost; }

HOT bool receives_in_order(const struct channel *channel) {
    if (unlikely(!channel || channel->received_lost)) return false;
    return likely(!channel->comm->receives_lost) && likely(!channel->comm->doubts);
}

HOT void count_sent(struct call *call, struct channel *channel, int64_t bytes) {
    channel->sent++;
    call->edge->bytes += bytes;
    *channel->total += bytes;
    count_message(call->writer, bytes);
}

HOT bool quick_send(struct call *call, const struct route *route, int *result, word comm, int dest, int tag,
                    int64_t count, word type) {
    bool immediate = call->function->form == IMMEDIATE;
    int64_t bytes;
    struct channel *channel = known_channel(comm, dest, tag);
    if (unlikely(!sends_in_order(channel) || !recall_size(count, type, &bytes))) return false;
    if (immediate && unlikely(!has_spare_request())) return false;
    struct event *event = quick_run(call, route, result, OP_SEND, &channel->about, as_ordinal(channel->sent), bytes);
    if (unlikely(*result)) {
        channel->sent_lost = true;
        return quick_failure(call, event);
    }
    count_sent(call, channel, event->bytes);
    if (immediate) quick_request(call, SENDING, channel)->about.ordinal = event->ordinal;
    return quick_leave(call);
}

HOT bool quick_receive(struct call *call, const struct route *route, int *result, word comm, int source, int tag,
                       word *status) {
    struct channel *channel = known_channel(comm, source, tag);
    if (unlikely(!receives_in_order(channel) || (!status && !has_spare_request()))) return false;
    int32_t ordinal = status ? as_ordinal(channel->received) : UNKNOWN_ORDINAL;
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    struct event *event = quick_run(call, route, result, status ? OP_RECV : OP_POST, &channel->about, ordinal, 0);
    if (unlikely(*result)) {
        channel->received_lost = true;
        return quick_failure(call, event);
    }
    if (status) {
        event->bytes = status_bytes(filled);
        channel->received++;
    } else {
        struct request *receive = quick_request(call, RECEIVING, channel);
        receive->index = channel->received++;
        receive->comm->counted++;
        receive->starter = NULL;
        link_receive(receive);
    }
    return quick_leave(call);
}

/* The agent sees the receive while the call waits, but the send's event comes first. */
HOT bool quick_exchange(struct call *call, const struct route *route, int *result, word comm, int dest, int sendtag,
                        int64_t count, word type, int source, int tag, word *status) {
    int64_t bytes;
    struct channel *out = known_channel(comm, dest, sendtag), *in = known_channel(comm, source, tag);
    if (unlikely(!sends_in_order(out) || !receives_in_order(in) || !recall_size(count, type, &bytes))) return false;
    status_room room;
    const int *filled = want_status(status, room);
    struct event *sent = quick_run(call, route, result, OP_SEND, &in->about, as_ordinal(in->received), bytes);
    if (unlikely(*result)) {
        out->sent_lost = in->received_lost = true;
        return quick_failure(call, sent);
    }
    copy_envelope(sent, &out->about);
    sent->ordinal = as_ordinal(out->sent);
    count_sent(call, out, sent->bytes);
    publish_event(call->writer);
    call->emitted = true;
    copy_envelope(call->writer->slot, &in->about);
    complete_draft(call, OP_RECV, as_ordinal(in->received++), status_bytes(filled), 0);
    call->writer->slot->occurrence = sent->occurrence;
    return quick_leave(call);
}

HOT bool quick_wait(struct call *call, const struct route *route, int *result, word address, word *status) {
    struct request *request = likely(address) ? find_request(INT64_MAX, handle_at(address, 0), address) : NULL;
    if (unlikely(!request || request->is.persistent || request->is.cancelled || request->partner)) return false;
    if (unlikely(request->writer != call->writer)) return false;
    bool receiving = request->purpose == RECEIVING;
    if (unlikely(receiving ? !receives_in_order(request->channel) : request->purpose != SENDING)) return false;
    int32_t ordinal = receiving ? as_ordinal(request->index) : request->about.ordinal;
    status_room room;
    const int *filled = want_status(status, room);
    struct event *event = quick_run(call, route, result, receiving ? OP_RECV : OP_SEND_DONE, &request->about, ordinal, 0);
    if (unlikely(*result)) {
        if (handle_at(address, 0) != request->handle) forget_operation(request);
        return quick_failure(call, event);
    }
    event->link = records_back(call->writer, request->event);
    if (request->purpose == RECEIVING) {
        event->bytes = status_bytes(filled);
        unlink_receive(request);
    }
    unfile_request(request);
    drop_request(request);
    return quick_leave(call);
}

HOT bool quick_allreduce(struct call *call, const struct route *route, int *result, word handle, int64_t count,
                         word type) {
    int64_t bytes;
    struct comm *comm = find_comm(COMM, handle);
    if (unlikely(call->function->form != BLOCKING || !comm->id || !recall_size(count, type, &bytes))) return false;
    struct envelope about = {-1, -1, comm->id, UNKNOWN_ORDINAL};
    struct event *event = quick_run(call, route, result, OP_COLLECTIVE, &about, as_ordinal(comm->collectives++), bytes);
    if (unlikely(*result)) return quick_failure(call, event);
    call->edge->bytes += event->bytes;
    return quick_leave(call);
}
