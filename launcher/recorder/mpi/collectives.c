/* Collective calls, among them those that make and free communicators and windows. */
#include "mpi/behaviours.h"
#include "mpi/payload.h"
#include "process/memory.h"

HOT struct request *prepare(struct call *call, struct request *spare, enum kind kind, word handle, int root) {
    enum form form = call->function->form;
    hold();
    struct comm *comm = find_comm(kind, handle);
    struct request *request = new_request(spare, form != BLOCKING, COLLECTING, comm, root, -1);
    if (root != NO_RANK) request->about.peer = root == abi.root ? header->rank : world_rank(comm, root);
    request->is.persistent = form == PERSISTENT;
    /* Ranks may start persistent collectives in different orders, so each is counted on its own. */
    if (unlikely(form == PERSISTENT)) request->about.comm = derive_id(comm, comm->children++);
    else start_operation(request, COLLECTING);
    release();
    return request;
}

HOT int finish(struct call *call, struct request *request, int result) {
    hold();
    if (call->function->form != PERSISTENT) report_start(call, request, COLLECTING, !result);
    conclude(call, request, COLLECTING, !result, NULL);
    release();
    return leave(call, result);
}

HOT int64_t foreign_payload(const struct call *call, word comm) {
    struct shape shape = shape_of(comm);
    note(NOTE_FOREIGN_COMMUNICATOR);
    return payload(call, &shape);
}

HOT int collect(struct call *call, word handle, int root, int flags) {
    struct request spare, *request = prepare(call, &spare, COMM, handle, root);
    const struct comm *comm = request->comm;
    request->flags = flags;
    int result = run(call, request->about);
    if (likely(!result)) request->bytes = comm->id ? payload(call, &comm->shape) : foreign_payload(call, handle);
    return finish(call, request, result);
}

int on_collective(struct call *call, word comm, int root) {
    return collect(call, comm, root, 0);
}

int on_neighbours(struct call *call, word comm) { return collect(call, comm, NO_RANK, FLAG_NEIGHBOURS); }

int on_fence(struct call *call, word window) {
    struct request spare, *request = prepare(call, &spare, WINDOW, window, NO_RANK);
    return finish(call, request, run(call, request->about));
}

int on_create(struct call *call, word comm, enum kind kind, word made) {
    struct request spare, *request = prepare(call, &spare, COMM, comm, NO_RANK);
    int result = run(call, request->about);
    hold();
    uint32_t birth = request->comm->children++;
    word handle = result ? abi.comm_null : handle_at(made, 0);
    /* A window has the members of the communicator that it is made from. So has the result of MPI_Comm_idup, which
       cannot be asked until its request completes. */
    word like = kind == WINDOW || call->function->form == IMMEDIATE ? comm : handle;
    if (handle != abi.comm_null) add_child(request->comm, birth, kind, handle, like);
    release();
    return finish(call, request, result);
}

int on_join(struct call *call, word comm, int tag, word made) {
    int result = run(call, NO_ENVELOPE);
    hold();
    if (!result && handle_at(made, 0) != abi.comm_null && find_comm(COMM, comm)->id)
        add_joined(handle_at(made, 0), tag);
    release();
    return leave(call, result);
}

/* Waits for the tables' lock only for a while. The handle may be freed by a callback from inside MPI, whose thread
   can hold a lock of MPI's that the holder of our lock is waiting for. */
static bool hold_if_possible(void) {
    for (int try = 0; threaded && !try_lock(&tables_busy); try++) {
        if (try == 1000) return false;
        sched_yield();
    }
    return true;
}

/* Handles are reused, so even a call that is not recorded must take its handle off the list. */
int on_free(struct call *call, enum kind kind, word freed) {
    bool recorded = enter(call);
    if (recording_calls && !threaded && freed) neighbours_slot(handle_at(freed, 0))->comm = 0;
    if (recording_calls && freed && hold_if_possible()) {
        word handle = handle_at(freed, 0);
        if (handle != abi.world && handle != abi.self) unlist_comm(find_comm(kind, handle));
        release();
    }
    return recorded ? on_plain(call) : forward(call);
}
