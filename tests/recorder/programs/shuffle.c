/* Random receives, with wildcards, cancels, matched probes and persistent requests, completed in random
   order. Each message holds its index on its channel, so the receiver can write down the truth. */
#include "expect.h"

enum { ROUNDS = 300, MOST = 8, TAGS = 2 };

struct message {
    int sender, tag, index;
};

static MPI_Comm comm;
static int wildcards, received, sent[2][TAGS];
static struct message inbox[MOST];

static void got(const struct message *message) {
    fprintf(truth, "%d %d %d\n", message->sender, message->tag, message->index);
    received++;
}

static int some_source(void) { return wildcards && rand() % 3 == 0 ? MPI_ANY_SOURCE : rand() % 2; }
static int some_tag(void) { return wildcards && rand() % 3 == 0 ? MPI_ANY_TAG : rand() % TAGS; }

static void send_some(void) {
    for (int left = rand() % MOST; left; left--) {
        int to = rand() % 2, tag = rand() % TAGS;
        struct message message = {rank, tag, sent[to][tag]++};
        MPI_Bsend(&message, 3, MPI_INT, to, tag, comm);
    }
}

static void take_one(int source, int tag) {
    struct message message;
    MPI_Message handle;
    int found, matched = rand() % 2;
    if (matched) MPI_Improbe(source, tag, comm, &found, &handle, MPI_STATUS_IGNORE);
    else MPI_Iprobe(source, tag, comm, &found, MPI_STATUS_IGNORE);
    if (!found) return;
    if (matched) MPI_Mrecv(&message, 3, MPI_INT, &handle, MPI_STATUS_IGNORE);
    else MPI_Recv(&message, 3, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
    got(&message);
}

static void play_round(void) {
    MPI_Request requests[MOST];
    MPI_Status status;
    int count = 1 + rand() % MOST, persistent[MOST], cancelling[MOST] = {0}, done, cancelled;
    for (int i = 0; i < count; i++) {
        persistent[i] = rand() % 4 == 0;
        (persistent[i] ? MPI_Recv_init : MPI_Irecv)(inbox + i, 3, MPI_INT, some_source(), some_tag(), comm, requests + i);
        if (persistent[i]) MPI_Start(requests + i);
    }
    send_some();
    MPI_Barrier(comm);
    for (int left = count; left;) {
        int i = rand() % count, action = rand() % 8;
        if (requests[i] == MPI_REQUEST_NULL) continue;
        if (action == 0 && !cancelling[i]++) MPI_Cancel(requests + i);
        if (action == 1) send_some();
        if (action == 2) take_one(some_source(), some_tag());
        if (action < 3) continue;
        done = 0;
        if (!persistent[i]) MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
        if (action < 6) MPI_Test(requests + i, &done, &status);
        else if (done) MPI_Wait(requests + i, &status);
        if (!done) continue;
        MPI_Test_cancelled(&status, &cancelled);
        if (!cancelled) got(inbox + i);
        if (persistent[i]) MPI_Request_free(requests + i);
        left--;
    }
    for (int i = 0; i < MOST; i++) take_one(some_source(), some_tag());
}

int main(int argc, char **argv) {
    static char buffer[1 << 22];
    int provided, totals[2], expected;
    MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    open_truth();
    srand(rank + 1);
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    for (int round = 0; round < ROUNDS; round++) {
        wildcards = round % 3;
        play_round();
    }
    for (int to = 0; to < 2; to++) totals[to] = sent[to][0] + sent[to][1];
    MPI_Reduce_scatter_block(totals, &expected, 1, MPI_INT, MPI_SUM, comm);
    while (received < expected) take_one(MPI_ANY_SOURCE, MPI_ANY_TAG);
    return MPI_Finalize();
}
