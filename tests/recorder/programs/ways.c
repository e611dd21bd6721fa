/* Repeats the common calls on one rank, so that all but the first round can take a quicker way. One round fails.
   The argument is "single", "multiple", or "threads" for several at once. */
#include <pthread.h>
#include <string.h>

#include "expect.h"

enum { ROUNDS = 20, THREADS = 4, THREAD_ROUNDS = 3000, LARGE = 70000 };

#define IGNORE MPI_STATUS_IGNORE

static char in[2 * LARGE], out[LARGE];

/* A new type often gets the handle of the one that was freed last. */
static MPI_Datatype type_of(int bytes) {
    MPI_Datatype type;
    MPI_Type_contiguous(bytes, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    return type;
}

static void messages(MPI_Comm comm, int peer, int source, int size) {
    MPI_Datatype type = type_of(size);
    MPI_Request requests[3];
    int sent = peer == MPI_PROC_NULL ? 0 : size, flag;
    for (int i = 0; i < 3; i++) {
        EXPECT(0, MPI_Irecv(in, 1, type, source, 1, comm, requests));
        EXPECT(sent, MPI_Send(out, 1, type, peer, 1, comm));
        EXPECT(0, MPI_Wait(requests, IGNORE));
        EXPECT(sent, MPI_Sendrecv(out, 1, type, peer, 2, in, 1, type, source, 2, comm, IGNORE));
        EXPECT(sent, MPI_Isend(out, 1, type, peer, 3, comm, requests));
        EXPECT(0, MPI_Isend(out, 0, type, peer, 4, comm, requests + 1));
        EXPECT(0, MPI_Iprobe(0, 9, comm, &flag, IGNORE));
        EXPECT(0, MPI_Irecv(in + LARGE, 1, type, source, 5, comm, requests + 2));
        EXPECT(sent, MPI_Sendrecv(out, 1, type, peer, 5, in, 1, type, source, 3, comm, IGNORE));
        EXPECT(0, MPI_Recv(in, 1, type, source, 4, comm, IGNORE));
        EXPECT(0, MPI_Wait(requests + 1, IGNORE));
        EXPECT(0, MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    }
    MPI_Type_free(&type);
}

static void collectives(MPI_Comm comm, int count) {
    MPI_Request request;
    EXPECT(0, MPI_Barrier(comm));
    EXPECT(count, MPI_Bcast(in, count, MPI_BYTE, 0, comm));
    EXPECT(count, MPI_Reduce(out, in, count, MPI_BYTE, MPI_BOR, 0, comm));
    EXPECT(count, MPI_Allreduce(out, in, count, MPI_BYTE, MPI_BOR, comm));
    EXPECT(count, MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, MPI_BYTE, comm));
    EXPECT(count, MPI_Iallreduce(out, in, count, MPI_BYTE, MPI_BOR, comm, &request));
    EXPECT(0, MPI_Wait(&request, IGNORE));
}

/* A count of -1 makes the calls fail. Each has a tag of its own, since a failure ends the pairing on its channel. */
static void failures(MPI_Comm comm, int count) {
    MPI_Request request = MPI_REQUEST_NULL;
    int sent = count > 0 ? count : 0;
    EXPECT(0, MPI_Irecv(in, count, MPI_BYTE, 0, 6, comm, &request));
    EXPECT(sent, MPI_Send(out, count, MPI_BYTE, 0, 6, comm));
    EXPECT(0, MPI_Wait(&request, IGNORE));
    EXPECT(sent, MPI_Isend(out, count, MPI_BYTE, 0, 7, comm, &request));
    EXPECT(0, MPI_Recv(in, count, MPI_BYTE, 0, 7, comm, IGNORE));
    EXPECT(0, MPI_Wait(&request, IGNORE));
    EXPECT(sent, MPI_Sendrecv(out, count, MPI_BYTE, 0, 8, in, count, MPI_BYTE, 0, 8, comm, IGNORE));
    EXPECT(sent, MPI_Allreduce(out, in, abs(count), MPI_BYTE, count > 0 ? MPI_BOR : MPI_OP_NULL, comm));
}

/* Thread n's messages have the tag n, and 10 * (n + 1) + round % 5 bytes. */
static void *overlap(void *number) {
    int tag = (long)number;
    char got[64];
    for (int round = 0; round < THREAD_ROUNDS; round++) {
        MPI_Datatype type = type_of(10 * (tag + 1) + round % 5);
        MPI_Request requests[2];
        MPI_Sendrecv(out, 1, type, 0, tag, got, 1, type, 0, tag, MPI_COMM_WORLD, IGNORE);
        MPI_Irecv(got, 1, type, 0, tag, MPI_COMM_WORLD, requests);
        MPI_Isend(out, 1, type, 0, tag, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Type_free(&type);
    }
    return NULL;
}

static void in_threads(void) {
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) pthread_create(threads + i, NULL, overlap, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void in_turn(void) {
    MPI_Comm comm;
    EXPECT(0, MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int round = 0; round < ROUNDS; round++) {
        int peer = round % 5 == 3 ? MPI_PROC_NULL : 0;
        messages(comm, peer, round % 5 == 4 ? MPI_ANY_SOURCE : peer, round == ROUNDS / 2 ? LARGE : 1 + round);
        collectives(comm, round);
        failures(comm, round == ROUNDS - 3 ? -1 : 1 + round);
    }
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "single") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    open_truth();
    if (strcmp(argv[1], "threads")) in_turn();
    else in_threads();
    EXPECT(0, MPI_Finalize());
}
