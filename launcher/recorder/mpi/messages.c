/* Point-to-point calls. */
#include "mpi/behaviours.h"
#include "process/memory.h"

HOT struct request *prepare(struct call *call, struct request *spare, enum purpose purpose, word comm, int rank,
                            int tag) {
    if (unlikely(rank == abi.proc_null)) purpose = OTHER;
    enum form form = call->function->form;
    struct request *request = new_request(spare, form != BLOCKING, purpose, find_comm(COMM, comm), rank, tag);
    request->is.persistent = form == PERSISTENT;
    if (likely(form != PERSISTENT)) start_operation(request);
    return request;
}

HOT void weigh(const struct call *call, struct request *request, int result) {
    if (unlikely(result)) return;
    if (unlikely(!request->comm->id)) note(NOTE_FOREIGN_COMMUNICATOR);
    if (request->purpose == SENDING) request->bytes = payload(call, NULL);
}

HOT int transfer(struct call *call, enum purpose purpose, word comm, int rank, int tag, word *status) {
    struct request spare;
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    hold();
    struct request *request = prepare(call, &spare, purpose, comm, rank, tag);
    release();
    int result = run(call, request->about);
    weigh(call, request, result);
    hold();
    if (likely(request->is.active)) report_start(call, request, !result);
    conclude(call, request, !result, filled);
    release();
    return leave(call, result);
}

int on_send(struct call *call, word comm, int dest, int tag) {
    return transfer(call, SENDING, comm, dest, tag, NULL);
}

int on_receive(struct call *call, word comm, int source, int tag, word *status) {
    return transfer(call, RECEIVING, comm, source, tag, status);
}

int on_exchange(struct call *call, word comm, int dest, int sendtag, int source, int tag, word *status) {
    struct request spares[2];
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    hold();
    struct request *send = prepare(call, &spares[0], SENDING, comm, dest, sendtag);
    struct request *receive = prepare(call, &spares[1], RECEIVING, comm, source, tag);
    release();
    int result = run(call, receive->purpose == RECEIVING ? receive->about : send->about);
    weigh(call, send, result);
    hold();
    report_start(call, send, !result);
    /* Half of an exchange with MPI_PROC_NULL needs no record of its own. */
    if (receive->purpose == RECEIVING) report_start(call, receive, !result);
    if (call->function->form == IMMEDIATE && send->is.pooled) receive->partner = send;
    else drop_request(send);
    conclude(call, receive, !result, filled);
    release();
    return leave(call, result);
}

static struct envelope envelope_of(word handle, int source, int tag) {
    hold();
    struct comm *comm = find_comm(COMM, handle);
    struct envelope about = {world_rank(comm, source), tag < 0 ? -1 : tag, comm->id, UNKNOWN_ORDINAL};
    release();
    return about;
}

int on_probe(struct call *call, word comm, int source, int tag, const int *flag, word *status) {
    status_room room;
    const int *filled = want_status(status, room);
    int result = run(call, still_polling(call) ? NO_ENVELOPE : envelope_of(comm, source, tag));
    if (!result && (!flag || *flag))
        emit(call, OP_NONE, envelope_of(comm, status_source(filled), status_tag(filled)), 0, -1);
    return leave(call, result);
}

/* The probe is what takes a message's place in the order. From then on it is a pending receive, filed under
   the message's handle. */
int on_matched_probe(struct call *call, word comm, int source, int tag, const int *flag, word message, word *status) {
    status_room room;
    const int *filled = want_status(status, room);
    if (source == abi.proc_null) return on_probe(call, comm, source, tag, flag, status);
    hold();
    struct request spare, *probe = new_request(&spare, true, RECEIVING, find_comm(COMM, comm), source, tag);
    start_operation(probe);
    doubt_receive(probe);
    release();
    int result = run(call, probe->about);
    hold();
    confirm_receive(probe);
    if (result || (flag && !*flag)) {
        withdraw_receive(probe);
        drop_request(probe);
    } else {
        identify_receive(probe, status_source(filled), status_tag(filled));
        probe->about.ordinal = expected_ordinal(probe);
        emit(call, OP_NONE, probe->about, 0, -1);
        if (!file_request(probe, call, message)) abandon_operation(probe);
    }
    release();
    return leave(call, result);
}

int on_matched_receive(struct call *call, word message, word *status) {
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    hold();
    struct request *receive = message ? find_request(call->start, handle_at(message, 0), message) : NULL;
    if (receive && receive->purpose != RECEIVING) receive = NULL;
    if (receive) unfile_request(receive);
    release();
    if (!receive) return on_plain(call);
    int result = run(call, receive->about);
    hold();
    report_start(call, receive, !result);
    conclude(call, receive, !result, filled);
    release();
    return leave(call, result);
}

/* Partitions match only each other, so they stay out of the channels' counts. */
int on_partitioned(struct call *call, word comm, int peer) {
    struct envelope about = envelope_of(comm, peer, -1);
    int result = run(call, about);
    int64_t bytes = result || peer == abi.proc_null ? 0 : payload(call, NULL);
    hold();
    struct request spare, *request = new_request(&spare, true, OTHER, find_comm(COMM, comm), peer, -1);
    request->is.persistent = true;
    request->about = about;
    request->bytes = bytes;
    conclude(call, request, !result, NULL);
    release();
    return leave(call, result);
}
