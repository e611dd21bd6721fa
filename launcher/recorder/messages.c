/* Point-to-point calls. */
#include "behaviours.h"
#include "memory.h"

typedef int64_t status_room[LARGEST_STATUS / sizeof(int64_t)];

HOT struct request *prepare(struct call *call, struct request *spare, enum purpose purpose, word comm, int rank, int tag) {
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

__attribute__((flatten, noinline)) int on_send(struct call *call, word comm, int dest, int tag) {
    return transfer(call, SENDING, comm, dest, tag, NULL);
}

__attribute__((flatten, noinline)) int on_receive(struct call *call, word comm, int source, int tag, word *status) {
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

/* The probe is what takes a message's place in the order; the receive only fetches it. */
static void claim_message(struct call *call, struct request *probe, word message, const int *status) {
    match_receive(probe, status_source(status), status_tag(status));
    retire_receive(probe);
    struct request spare, *matched = new_request(&spare, true, MATCHED, probe->comm, probe->rank, probe->tag);
    matched->about = probe->about;
    matched->bytes = status_bytes(status);
    if (!file_request(matched, call, message)) drop_request(matched);
}

int on_matched_probe(struct call *call, word comm, int source, int tag, const int *flag, word message, word *status) {
    struct request probe;
    status_room room;
    const int *filled = want_status(status, room);
    hold();
    prepare(call, &probe, RECEIVING, comm, source, tag);
    bool real = probe.purpose == RECEIVING;
    if (real) doubt_receive(&probe);
    release();
    int result = run(call, probe.about);
    bool found = !result && (!flag || *flag);
    hold();
    if (real) {
        report_start(call, &probe, true);
        if (found) claim_message(call, &probe, message, filled);
        else withdraw_receive(&probe);
    }
    if (found) emit(call, OP_NONE, probe.about, 0, -1);
    drop_request(&probe);
    release();
    return leave(call, result);
}

int on_matched_receive(struct call *call, word message) {
    hold();
    struct request *matched = message ? find_request(call, handle_at(message, 0), message) : NULL;
    if (matched && matched->purpose != MATCHED) matched = NULL;
    if (matched) unfile_request(matched);
    release();
    if (!matched) return on_plain(call);
    int result = run(call, matched->about);
    hold();
    start_operation(matched);
    report_start(call, matched, !result);
    conclude(call, matched, !result, NULL);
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
