/* Calls that start, complete, cancel and free requests. */
#include "mpi/behaviours.h"

enum { MOST_ON_STACK = 8, FURTHEST_LOOK = 16 };

/* The application's requests, with their handles as they were before MPI overwrote them. */
struct batch {
    int count;
    word requests, *handles;
    const char *statuses;
};

typedef word batch_room[MOST_ON_STACK * (1 + LARGEST_STATUS / sizeof(word))];

HOT word address_of(word requests, int index) { return requests + (word)index * abi.handle_size; }

HOT const int *status_at(const struct batch *batch, int index) {
    return (const int *)(batch->statuses + (size_t)index * abi.status_size);
}

static struct request *request_at(const struct call *call, word requests, int index) {
    return find_request(call->start, handle_at(requests, index), address_of(requests, index));
}

/* What a wait is for: its first pending receive, or else its first pending request. */
HOT struct envelope awaited(const struct call *call, const struct batch *batch) {
    struct envelope about = NO_ENVELOPE;
    if (still_polling(call)) return about;
    hold();
    for (int i = 0; i < batch->count && i < FURTHEST_LOOK; i++) {
        const struct request *request = find_request(call->start, batch->handles[i], address_of(batch->requests, i));
        if (!request || !request->is.active || (about.comm && request->purpose != RECEIVING)) continue;
        about = request->about;
        if (request->purpose != RECEIVING) continue;
        about.ordinal = expected_ordinal(request);
        break;
    }
    release();
    return about;
}

/* After a call that completes requests has failed: forgets the requests that MPI has freed without success, and
   leaves in the batch only the handles of those that succeeded.

   The statuses say which succeeded only if the error is MPI_ERR_IN_STATUS; otherwise none counts as a success. With
   `indices`, there are `outcount` statuses, one for each index. Without, there is one for each request. */
static COLD void keep_successes(bool has_statuses, int64_t when, struct batch batch, const int *outcount,
                                const int *indices) {
    int count = has_statuses && indices ? *outcount : batch.count;
    hold();
    for (int status = 0; status < count; status++) {
        int i = has_statuses && indices ? indices[status] : status;
        if (i < 0 || i >= batch.count || (has_statuses && !status_error(status_at(&batch, status)))) continue;
        if (handle_at(batch.requests, i) != batch.handles[i]) {
            struct request *request = find_request(when, batch.handles[i], address_of(batch.requests, i));
            if (request) forget_operation(request);
        }
        batch.handles[i] = abi.request_null;
    }
    release();
}

HOT int run_batch(struct call *call, struct batch *batch, word *room, int count, word requests, word *status) {
    if (unlikely(count > MOST_ON_STACK)) room = scratch(call->writer, count * sizeof(batch_room) / MOST_ON_STACK);
    batch->count = count = requests && room && count > 0 ? count : 0;
    batch->requests = requests;
    batch->handles = room;
    for (int i = 0; i < count; i++) room[i] = handle_at(requests, i);
    batch->statuses = count ? (const char *)want_status(status, room + count) : NULL;
    return run(call, awaited(call, batch));
}

/* MPI says that a null or inactive request is complete. That is no progress, so its poll is folded. Needs the lock. */
HOT void complete(struct call *call, const struct batch *batch, int index, int status) {
    if (index < 0 || index >= batch->count || batch->handles[index] == abi.request_null) return;
    struct request *request = find_request(call->start, batch->handles[index], address_of(batch->requests, index));
    if (unlikely(!request)) {
        emit(call, OP_DONE, NO_ENVELOPE, 0, -1);
    } else if (likely(request->is.active)) {
        if (!request->is.persistent) unfile_request(request);
        finish_operation(call, request, status_at(batch, status));
    }
}

int on_complete_all(struct call *call, int count, word requests, const int *flag, word *status) {
    struct batch batch;
    batch_room room;
    int result = run_batch(call, &batch, room, count, requests, status);
    if (unlikely(result)) keep_successes(result == abi.error_in_status, call->start, batch, NULL, NULL);
    else if (flag && likely(!*flag)) return leave(call, 0);
    hold();
    for (int i = 0; i < batch.count; i++) complete(call, &batch, i, i);
    release();
    return leave(call, result);
}

int on_complete_any(struct call *call, int count, word requests, const int *index, const int *flag, word *status) {
    struct batch batch;
    batch_room room;
    int result = run_batch(call, &batch, room, count, requests, status);
    if (unlikely(result)) keep_successes(false, call->start, batch, NULL, NULL);
    if (likely(!result) && (!flag || *flag)) {
        hold();
        complete(call, &batch, *index, 0);
        release();
    }
    return leave(call, result);
}

int on_complete_some(struct call *call, int count, word requests, const int *outcount, const int *indices,
                     word *status) {
    struct batch batch;
    batch_room room;
    int result = run_batch(call, &batch, room, count, requests, status);
    if (unlikely(result)) keep_successes(result == abi.error_in_status, call->start, batch, outcount, indices);
    if (batch.count && (likely(!result) || result == abi.error_in_status) && *outcount > 0) {
        hold();
        for (int i = 0; i < *outcount; i++) complete(call, &batch, indices[i], i);
        release();
    }
    return leave(call, result);
}

/* A request that we do not know is taken to be active. */
static COLD bool is_active(int64_t when, word handle, word address) {
    if (handle == abi.request_null) return false;
    hold();
    const struct request *request = find_request(when, handle, address);
    bool active = !request || request->is.active;
    release();
    return active;
}

int on_poll_request(struct call *call, word handle, const int *flag) {
    int result = run(call, NO_ENVELOPE);
    if (!result && unlikely(*flag) && is_active(call->start, as_handle(handle), 0))
        emit(call, OP_NONE, NO_ENVELOPE, 0, -1);
    return leave(call, result);
}

int on_poll_requests(struct call *call, int count, word requests, const int *flag) {
    int result = run(call, NO_ENVELOPE);
    for (int i = 0; !result && *flag > 0 && i < count && !call->emitted; i++)
        if (is_active(call->start, handle_at(requests, i), address_of(requests, i)))
            emit(call, OP_NONE, NO_ENVELOPE, 0, -1);
    return leave(call, result);
}

/* MPI_Startall may start its requests in any order, but MPICH and Open MPI go along the array. */
int on_start(struct call *call, int count, word requests) {
    struct request **started = requests && count > 0 ? scratch(call->writer, count * sizeof *started) : NULL;
    if (!started) return on_plain(call);
    struct envelope about = NO_ENVELOPE;
    hold();
    for (int i = 0; i < count; i++) {
        struct request *request = request_at(call, requests, i);
        if (!(started[i] = request && request->is.persistent ? request : NULL)) continue;
        if (request->is.active) abandon_operation(request);
        start_operation(request, request->purpose);
        about = request->about;
    }
    release();
    int result = run(call, about);
    hold();
    for (int i = 0; i < count; i++) {
        if (!started[i]) continue;
        report_start(call, started[i], started[i]->purpose, !result);
        if (result) abandon_operation(started[i]);
        /* Open MPI replaces a request whose last buffered message is still on its way. */
        if (handle_at(requests, i) == started[i]->handle) continue;
        unfile_request(started[i]);
        file_request(started[i], call, address_of(requests, i));
    }
    release();
    return leave(call, result);
}

int on_cancel(struct call *call, word address) {
    hold();
    struct request *request = address ? request_at(call, address, 0) : NULL;
    if (request && request->is.active) {
        request->is.cancelled = true;
        if (request->purpose == RECEIVING) doubt_receive(request);
    }
    release();
    return on_plain(call);
}

int on_free_request(struct call *call, word address) {
    word handle = address ? handle_at(address, 0) : abi.request_null;
    int result = run(call, NO_ENVELOPE);
    hold();
    struct request *request = result ? NULL : find_request(call->start, handle, address);
    if (request) forget_operation(request);
    release();
    return leave(call, result);
}
