#include "mpi/requests.h"

#include "process/memory.h"

enum { BUCKET_BITS = 12, FURTHEST_SEARCH = 16 };

static POOL(struct request, 16384) requests;
static struct request *buckets[1 << BUCKET_BITS];

struct request *new_request(struct request *spare, bool lasting, enum purpose purpose, struct comm *comm, int rank,
                            int tag) {
    if (!spare && !has_spare_request()) __builtin_unreachable();
    struct request *request = lasting ? POOL_TAKE(requests) : NULL;
    if (unlikely(lasting && !request)) note(NOTE_REQUESTS_FULL);
    if (!request) request = spare;
    comm->references++;
    request->is = (struct request_state){.pooled = request != spare};
    request->writer = NULL;
    request->bytes = 0;
    request->comm = comm;
    request->channel = NULL;
    request->partner = NULL;
    request->about = (struct envelope){-1, -1, comm->id, UNKNOWN_ORDINAL};
    request->rank = rank;
    request->tag = tag;
    request->index = 0;
    request->purpose = purpose;
    request->flags = 0;
    return request;
}

bool has_spare_request(void) { return requests.unused; }

void drop_request(struct request *request) {
    drop_comm(request->comm);
    if (likely(request->is.pooled)) POOL_GIVE(requests, request);
}

bool file_request(struct request *request, const struct call *call, word address) {
    if (unlikely(!request->is.pooled)) return false;
    request->handle = handle_at(address, 0);
    request->address = address;
    request->made = call->end;
    struct request **oldest = request->bucket = &buckets[slot_of(request->handle, BUCKET_BITS)];
    if (likely(!*oldest)) {
        *oldest = request->next = request->previous = request;
    } else {
        request->next = *oldest;
        request->previous = (*oldest)->previous;
        request->previous->next = request->next->previous = request;
    }
    return true;
}

void unfile_request(struct request *request) {
    if (likely(request->next == request)) {
        *request->bucket = NULL;
        return;
    }
    request->previous->next = request->next;
    request->next->previous = request->previous;
    if (*request->bucket == request) *request->bucket = request->next;
}

/* Libraries return one shared handle for all operations that complete at once, but never for a real receive. */
HOT bool may_share_handle(const struct request *request) {
    return request->purpose != RECEIVING && !request->is.persistent;
}

/* Another thread may be given a handle as soon as our call has freed it; that is a later request. */
HOT bool is_meant(const struct request *request, int64_t when, word handle) {
    return request->handle == handle && (!threaded || request->made <= when);
}

/* Among those that share a handle: the one that was stored at this address, or else the oldest. */
static __attribute__((noinline)) struct request *choose(struct request *oldest, struct request *newest, int64_t when,
                                                        word address) {
    struct request *first = NULL, *request = oldest;
    for (int seen = 0; request != newest && seen < FURTHEST_SEARCH; request = request->next) {
        if (!is_meant(request, when, newest->handle) || !may_share_handle(request)) continue;
        if (request->address == address) return request;
        first = first ?: request;
        seen++;
    }
    return first && newest->address != address ? first : newest;
}

struct request *find_request(int64_t when, word handle, word address) {
    struct request *oldest = buckets[slot_of(handle, BUCKET_BITS)];
    if (unlikely(!oldest)) return NULL;
    struct request *newest = oldest->previous;
    if (likely(newest == oldest)) return likely(is_meant(oldest, when, handle)) ? oldest : NULL;
    for (; !is_meant(newest, when, handle); newest = newest->previous)
        if (newest == oldest) return NULL;
    return newest != oldest && may_share_handle(newest) ? choose(oldest, newest, when, address) : newest;
}
