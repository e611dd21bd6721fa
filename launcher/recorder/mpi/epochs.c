/* Post, start, complete and wait. Each has an event for every member of its group, with the number of the
   epoch between the two ranks on that window, which is the same at both ends. */
#include "mpi/behaviours.h"

/* A window has a channel for each peer and kind of epoch. Its `sent` counts the epochs, and its `sending` is set while
   the peer is a member of the open one. */
static void emit_members(struct call *call, struct comm *window, enum epoch_kind kind, bool closes) {
    for (struct channel *channel = window->channels; channel; channel = channel->sibling)
        if (channel->tag == (int)kind && channel->sending) {
            emit(call, OP_RMA, (struct envelope){channel->about.peer, -1, window->id, as_ordinal(channel->sent)}, 0, -1);
            channel->sent += closes;
            channel->sending = !closes;
        }
    if (!call->emitted) emit(call, OP_RMA, (struct envelope){-1, -1, window->id, UNKNOWN_ORDINAL}, 0, -1);
}

static struct envelope about_window(word handle, struct comm **window) {
    hold();
    *window = find_comm(WINDOW, handle);
    release();
    return (struct envelope){-1, -1, (*window)->id, UNKNOWN_ORDINAL};
}

int on_open_epoch(struct call *call, word handle, enum epoch_kind kind, word group) {
    struct comm *window;
    int result = run(call, about_window(handle, &window)), size = 0;
    if (result) return leave(call, result);
    if (window->id) mpi.Group_size(group, &size);
    hold();
    for (int member = 0, rank; member < size; member++) {
        if (mpi.Group_translate_ranks(group, 1, &member, window->peer_group, &rank)) continue;
        struct channel *channel = find_channel(window, rank, kind);
        if (channel) channel->sending = true;
    }
    emit_members(call, window, kind, false);
    release();
    return leave(call, result);
}

int on_close_epoch(struct call *call, word handle, enum epoch_kind kind, const int *flag) {
    struct comm *window;
    int result = run(call, about_window(handle, &window));
    if (!result && (!flag || *flag)) {
        hold();
        emit_members(call, window, kind, true);
        release();
    }
    return leave(call, result);
}
