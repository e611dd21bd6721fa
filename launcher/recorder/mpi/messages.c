/* Point-to-point calls. */
#include "mpi/behaviours.h"
#include "mpi/payload.h"
#include "process/memory.h"

HOT struct request *prepare(struct call *call, struct request *spare, enum purpose purpose, struct comm *comm, int rank,
                            int tag) {
    enum form form = call->function->form;
    struct request *request = new_request(spare, form != BLOCKING, purpose, comm, rank, tag);
    request->is.persistent = form == PERSISTENT;
    if (likely(form != PERSISTENT)) start_operation(request, purpose);
    return request;
}

HOT void weigh(struct request *request, enum purpose purpose, int result, int64_t count, word type) {
    if (unlikely(result)) return;
    if (unlikely(!request->comm->id)) note(NOTE_FOREIGN_COMMUNICATOR);
    if (purpose == SENDING) request->bytes = size(count, type);
}

HOT int transfer(struct call *call, enum purpose purpose, word comm, int rank, int tag, int64_t count, word type,
                 word *status) {
    struct request spare;
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    hold();
    struct request *request = prepare(call, &spare, purpose, find_comm(COMM, comm), rank, tag);
    release();
    int result = run(call, request->about);
    weigh(request, purpose, result, count, type);
    hold();
    if (call->function->form != PERSISTENT) report_start(call, request, purpose, !result);
    conclude(call, request, purpose, !result, filled);
    release();
    return leave(call, result);
}

int on_send(struct call *call, word comm, int dest, int tag, int64_t count, word type) {
    if (unlikely(dest == abi.proc_null)) return transfer(call, OTHER, comm, dest, tag, 0, 0, NULL);
    return transfer(call, SENDING, comm, dest, tag, count, type, NULL);
}

int on_receive(struct call *call, word comm, int source, int tag, word *status) {
    if (unlikely(source == abi.proc_null)) return transfer(call, OTHER, comm, source, tag, 0, 0, NULL);
    return transfer(call, RECEIVING, comm, source, tag, 0, 0, status);
}

int on_exchange(struct call *call, word handle, int dest, int sendtag, int64_t count, word type, int source, int tag,
                word *status) {
    enum purpose outward = unlikely(dest == abi.proc_null) ? OTHER : SENDING;
    enum purpose inward = unlikely(source == abi.proc_null) ? OTHER : RECEIVING;
    struct request spare_send, spare_receive;
    status_room room;
    const int *filled = status ? want_status(status, room) : NULL;
    hold();
    struct comm *comm = find_comm(COMM, handle);
    struct request *send = prepare(call, &spare_send, outward, comm, dest, sendtag);
    struct request *receive = prepare(call, &spare_receive, inward, comm, source, tag);
    release();
    int result = run(call, inward == RECEIVING ? receive->about : send->about);
    weigh(send, outward, result, count, type);
    hold();
    report_start(call, send, outward, !result);
    /* Half of an exchange with MPI_PROC_NULL needs no record of its own. */
    if (inward == RECEIVING) report_start(call, receive, RECEIVING, !result);
    if (call->function->form == IMMEDIATE && send->is.pooled) receive->partner = send;
    else drop_request(send);
    conclude(call, receive, inward, !result, filled);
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
    start_operation(probe, RECEIVING);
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
    report_start(call, receive, RECEIVING, !result);
    conclude(call, receive, RECEIVING, !result, filled);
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
    conclude(call, request, OTHER, !result, NULL);
    release();
    return leave(call, result);
}
