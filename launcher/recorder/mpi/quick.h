/* The commonest calls in their commonest state, in as few instructions as will do: calls do not overlap, the clock is
   the processor's counter, the burst before was short, the stack and the channel are known, and no receive is in doubt.

   Each function returns false before it has changed anything, and the call then goes the general way. The two
   ways must leave the same records and tables. Nothing before the real function calls anything, so its
   arguments stay in their registers. */
#pragma once

#include "mpi/payload.h"
#include "mpi/requests.h"

HOT const struct route *quick_route(struct call *call) {
    if (unlikely(this_thread.epoch != quick_epoch)) return NULL;
    /* The clock first: reading it waits for earlier loads, while later ones overlap with MPI's own work. */
    call->start = counter();
    struct writer *writer = call->writer = this_thread.writer;
    return known_route(writer, writer->route_key, call->function->classic, call->frame);
}

/* The last thing that can turn a call away. It opens the call's event. */
HOT bool quick_enter(struct call *call, const struct route *route, int op, struct envelope about, int64_t bytes) {
    struct writer *writer = call->writer;
    int64_t gap = call->start - writer->last_end;
    if (unlikely((uint64_t)gap >= (uint64_t)long_burst)) return false;
    this_thread.epoch = INSIDE_MPI;
    struct edge *edge = call->edge = route->edge;
    edge->count++;
    edge->burst_ticks += gap;
    call->end = 0;
    writer->last_site = call->site = route->site;
    writer->route_key = route_key(route->site);
    draft_event(call, op, about, bytes, 0);
    writer->sites[call->site].occurrences++;
    return true;
}

HOT struct event *quick_run(struct call *call, int *result) {
    *result = forward(call);
    int64_t end = counter();
    struct event *event = call->writer->slot;
    int64_t length = end - event->start;
    if (unlikely(length < 0)) end = event->start, length = 0;
    call->edge->call_ticks += length;
    call->writer->call_ticks += length;
    call->end = call->writer->last_end = event->end = end;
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
    event->ordinal = UNKNOWN_ORDINAL;
    return quick_leave(call);
}

/* A poll that follows a failed one needs only its times. Its behaviour then runs as usual. */
HOT bool quick_poll(struct call *call) {
    if (unlikely(this_thread.epoch != epoch || !counter_is_steady)) return false;
    call->start = counter();
    struct writer *writer = call->writer = this_thread.writer;
    uint32_t key = route_key(writer->last_site);
    const struct route *route = known_route(writer, key, call->function->classic, call->frame);
    if (unlikely(!route || !writer->folding)) return false;
    call->gap = call->start - writer->last_end;
    if (unlikely((uint64_t)call->gap >= (uint64_t)long_burst)) return false;
    this_thread.epoch = INSIDE_MPI;
    call->repeats_poll = true;
    call->site = route->site;
    call->edge = route->edge;
    call->edge->count++;
    call->edge->burst_ticks += call->gap;
    return true;
}

HOT struct envelope next_on(const struct channel *channel, uint32_t count) {
    return (struct envelope){channel->peer, channel->tag, channel->id, as_ordinal(count)};
}

/* Files a request for the event that is open. */
HOT struct request *quick_request(struct call *call, enum purpose purpose, struct channel *channel) {
    struct request *request = new_request(NULL, true, purpose, channel->comm, channel->rank, channel->tag);
    request->is.active = true;
    request->starter = NULL;
    request->channel = channel;
    request->about.peer = channel->peer;
    request->about.tag = channel->tag;
    request->writer = call->writer;
    request->event = call->writer->head;
    file_request(request, call, request_argument(call));
    return request;
}

HOT bool quick_send(struct call *call, int *result, word comm, int dest, int tag, int64_t count, word type) {
    bool immediate = call->function->form == IMMEDIATE;
    const struct route *route = quick_route(call);
    if (unlikely(!route)) return false;
    struct channel *channel = known_channel(comm, dest, tag);
    const struct known_type *known = type_slot(type);
    if (unlikely(!channel || !channel->total || channel->sent_lost || known->handle != type)) return false;
    if (immediate && unlikely(!has_spare_request())) return false;
    if (unlikely(!quick_enter(call, route, OP_SEND, next_on(channel, channel->sent), count * known->size)))
        return false;
    channel->sent++;
    struct event *event = quick_run(call, result);
    if (unlikely(*result)) {
        channel->sent_lost = true;
        return quick_failure(call, event);
    }
    call->edge->bytes += event->bytes;
    *channel->total += event->bytes;
    count_message(call->writer, event->bytes);
    if (immediate) quick_request(call, SENDING, channel)->about.ordinal = event->ordinal;
    return quick_leave(call);
}

HOT bool is_orderly(const struct channel *channel) {
    return channel && !(channel->received_lost | channel->comm->receives_lost | channel->comm->doubts);
}

HOT bool quick_receive(struct call *call, int *result, word comm, int source, int tag, word *status) {
    const struct route *route = quick_route(call);
    if (unlikely(!route)) return false;
    struct channel *channel = known_channel(comm, source, tag);
    if (unlikely(!is_orderly(channel) || (!status && !has_spare_request()))) return false;
    struct envelope about = next_on(channel, channel->received);
    if (!status) about.ordinal = UNKNOWN_ORDINAL;
    if (unlikely(!quick_enter(call, route, status ? OP_RECV : OP_POST, about, 0))) return false;
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    struct event *event = quick_run(call, result);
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
        link_receive(receive);
    }
    return quick_leave(call);
}

HOT bool quick_wait(struct call *call, int *result, word address, word *status) {
    const struct route *route = quick_route(call);
    if (unlikely(!route || !address)) return false;
    struct request *request = only_request(handle_at(address, 0));
    if (unlikely(!request || request->is.persistent || request->is.cancelled || request->partner)) return false;
    if (unlikely(request->writer != call->writer)) return false;
    bool receiving = request->purpose == RECEIVING;
    if (unlikely(receiving ? !is_orderly(request->channel) : request->purpose != SENDING)) return false;
    struct envelope about = request->about;
    if (receiving) about.ordinal = as_ordinal(request->index);
    if (unlikely(!quick_enter(call, route, receiving ? OP_RECV : OP_SEND_DONE, about, 0))) return false;
    status_room room;
    const int *filled = want_status(status, room);
    struct event *event = quick_run(call, result);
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

HOT bool quick_allreduce(struct call *call, int *result, word handle, int64_t count, word type) {
    const struct route *route = quick_route(call);
    if (unlikely(!route || call->function->form != BLOCKING)) return false;
    struct comm *comm = find_comm(COMM, handle);
    const struct known_type *known = type_slot(type);
    if (unlikely(!comm->id || known->handle != type)) return false;
    struct envelope about = {-1, -1, comm->id, as_ordinal(comm->collectives)};
    if (unlikely(!quick_enter(call, route, OP_COLLECTIVE, about, count * known->size))) return false;
    comm->collectives++;
    struct event *event = quick_run(call, result);
    if (unlikely(*result)) return quick_failure(call, event);
    call->edge->bytes += event->bytes;
    return quick_leave(call);
}
