/* Threads overlap their calls on a session's communicator, though MPI_Init gave the world no threads.
   The argument says who opens the session: the main thread "before" or "after" MPI_Init, or a "worker". */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 20000 };

static MPI_Session session;
static MPI_Comm comm;

static void *open_session(void *unused) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    return unused;
}

static void *exchange(void *unused) {
    int out = 0, in;
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Irecv(&in, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[0]);
        MPI_Isend(&out, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return unused;
}

static void in_threads(int count, void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, body, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static MPI_Datatype broadcast(int bytes) {
    MPI_Datatype type;
    MPI_Type_contiguous(bytes, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Bcast((char[16]){0}, 1, type, 0, MPI_COMM_WORLD);
    return type;
}

int main(int argc, char **argv) {
    MPI_Group group;
    if (!strcmp(argv[1], "before")) open_session(NULL);
    MPI_Init(&argc, &argv);
    MPI_Datatype type = broadcast(1);
    if (!strcmp(argv[1], "after")) open_session(NULL);
    if (!strcmp(argv[1], "worker")) in_threads(1, open_session);
    MPI_Type_free(&type);
    type = broadcast(10); /* under the same handle */
    MPI_Type_free(&type);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "threads", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    in_threads(THREADS, exchange);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    MPI_Finalize();
    puts("done");
}
