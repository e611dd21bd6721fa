/* Things that programs do and tools trip over. The argument names one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) || (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1), 0))
#define APART __attribute__((noinline, noclone))

static int rank, value, flag;
static char **arguments;

static void compute(double seconds) {
    struct timespec now;
    for (double end = 0, time; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0;) {
        time = now.tv_sec + now.tv_nsec / 1e9;
        if (!end) end = time + seconds;
        if (time >= end) return;
    }
}

static void to_self(int tag, MPI_Comm comm) {
    MPI_Request request;
    int in, out = 0;
    MPI_Irecv(&in, 1, MPI_INT, rank, tag, comm, &request);
    MPI_Send(&out, 1, MPI_INT, rank, tag, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Prints how many gaps between polls can have been as long as the argument, in nanoseconds. */
static void polls(void) {
    int long_gaps = 0;
    double shortest = atof(arguments[2]) / 1e9, last = MPI_Wtime(), before_last = last;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 5, WORLD, &request);
    for (int i = 0; i < 100000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        double now = MPI_Wtime();
        long_gaps += now - before_last >= shortest;
        before_last = last;
        last = now;
    }
    printf("%d\n", long_gaps);
    for (int i = 0; i < 10; i++) {
        compute(0.002);
        MPI_Iprobe(0, 6, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Send(&rank, 1, MPI_INT, 0, 5, WORLD);
    while (!flag) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}

static void bursts(void) {
    for (int i = 0; i < 20; i++) {
        MPI_Barrier(WORLD);
        char *pages = mmap(NULL, 100 * getpagesize(), PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int page = 0; page < 100; page++) pages[page * getpagesize()] = 1;
        compute(0.005);
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        usleep(5000);
    }
}

static void pause_and_resume(void) {
    for (int level = 1; level < 4; level++) {
        MPI_Pcontrol(level % 2);
        for (int i = 0; i < 10; i++) to_self(1, WORLD);
        if (level == 2) compute(0.05);
    }
}

/* Open MPI and MPICH return one handle for all sends that complete at once. */
static void shared_handles(void) {
    MPI_Request sends[4], receives[4];
    int in[4];
    for (int tag = 0; tag < 4; tag++) MPI_Irecv(in + tag, 1, MPI_INT, 1 - rank, tag, WORLD, receives + tag);
    MPI_Barrier(WORLD);
    for (int tag = 0; tag < 4; tag++) MPI_Isend(&value, 1, MPI_INT, 1 - rank, tag, WORLD, sends + tag);
    for (int tag = 3; tag >= 0; tag--) MPI_Wait(sends + tag, MPI_STATUS_IGNORE);
    MPI_Waitall(4, receives, MPI_STATUSES_IGNORE);
}

static void freed_requests(void) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Isend(&rank, 1, MPI_INT, 0, 1, WORLD, &request);
    MPI_Request_free(&request);
    to_self(1, WORLD);
    MPI_Irecv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
    to_self(1, WORLD);
}

static void errors(void) {
    int two[2] = {0};
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(&value, 1, MPI_INT, 99, 0, WORLD));
    CHECK(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD));
    CHECK(MPI_Recv(&value, 1, MPI_INT, 0, -7, WORLD, MPI_STATUS_IGNORE));
    CHECK(MPI_Barrier(MPI_COMM_NULL));
    CHECK(MPI_Bcast(&value, 1, MPI_INT, 99, WORLD));
    CHECK(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 4; i++) {
        if (rank) MPI_Send(two, 1 + (i == 2), MPI_INT, 0, 1, WORLD);
        if (rank) continue;
        MPI_Irecv(&value, 1, MPI_INT, 1, 1, WORLD, &request);
        CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) == (i != 2));
    }
}

/* Each of these calls finds a new site, or is metered, and so makes system calls in the recorder. */
static void keeps_errno(void) {
    for (int i = 0; i < 5; i++) {
        compute(0.002);
        errno = EDOM;
        MPI_Barrier(MPI_COMM_SELF);
        CHECK(errno == EDOM);
    }
    CHECK(!dlerror());
}

static void children(void) {
    int status;
    CHECK(chdir("/") == 0);
    MPI_Barrier(WORLD);
    if (!fork()) exit(7);
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 7);
    CHECK(system("test -z \"$ONLINETRACE_RECORDER\"") == 0);
    MPI_Barrier(WORLD);
}

static void spawns(void) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    /* The child is given what a launcher would pass on from the job's environment. */
    char *words[] = {arguments[2], arguments[3], arguments[0], arguments[1], NULL};
    if (other == MPI_COMM_NULL) MPI_Comm_spawn("env", words, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 1, &value, 1, MPI_INT, 0, 1, other, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&other);
}

static pthread_barrier_t together;

static void *own_tag(void *tag) {
    for (int i = 0; i < 100; i++) {
        to_self((long)tag, WORLD);
        if (!i) pthread_barrier_wait(&together);
    }
    return NULL;
}

static void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[64];
    pthread_barrier_init(&together, NULL, count);
    for (long i = 0; i < count; i++) pthread_create(threads + i, NULL, body, (void *)i);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void threads(void) {
    for (int generation = 0; generation < 3; generation++) run_threads(4, own_tag);
}

static void crowd(void) {
    run_threads(40, own_tag);
    for (int tag = 0; tag < 40; tag++) to_self(tag, WORLD);
}

/* A message's length tells which it is. */
static void *one_channel(void *thread) {
    char bytes[256] = {0};
    pthread_barrier_wait(&together);
    for (int i = 0; i < 100; i++) {
        if (rank) MPI_Recv(bytes, 256, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(bytes, 2 * i + (long)thread, MPI_BYTE, 1, 1, WORLD);
        if (i % 10 == 0) usleep(100);
    }
    return NULL;
}

static void rivals(void) {
    run_threads(2, one_channel);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 1, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
}

static void many_tags(void) {
    for (int tag = 0; tag < 20000; tag++) to_self(tag, WORLD);
    to_self(0, WORLD);
}

static void many_requests(void) {
    static MPI_Request requests[20000];
    for (int i = 0; i < 20000; i++) MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, requests + i);
    for (int i = 0; i < 20000; i++) MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
    MPI_Waitall(20000, requests, MPI_STATUSES_IGNORE);
}

static void many_communicators(void) {
    for (int i = 0; i < 9000; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        for (int tag = 0; tag < 3; tag++) to_self(tag, comm);
        MPI_Comm_free(&comm);
    }
}

#define TEN(code) code code code code code code code code code code
static void many_sites(void) {
    for (int i = 0; i < 2; i++) {
        TEN(TEN(TEN(MPI_Barrier(WORLD); MPI_Barrier(WORLD); MPI_Barrier(WORLD); MPI_Barrier(WORLD); MPI_Barrier(WORLD);)))
    }
}

static APART void fixed_frame(void) {
    MPI_Barrier(WORLD);
    value++;
}

static APART void varying_frame(int bytes) {
    char room[bytes];
    MPI_Bcast(room, 1, MPI_BYTE, 0, WORLD);
}

static APART void realigned_frame(int bytes) {
    char room[bytes], aligned[64] __attribute__((aligned(64))) = {0};
    MPI_Scan(aligned, room, 1, MPI_BYTE, MPI_BOR, WORLD);
}

static void helpers(void) {
    for (int i = 0; i < 10; i++) {
        if (i % 3) fixed_frame(), varying_frame(100000 >> i), realigned_frame(100000 >> i); /* often */
        else realigned_frame(16 << i), varying_frame(16 << i), fixed_frame(); /* seldom */
    }
}

/* Rank 0 waits, first blocking and then polling, until the test lets rank 1 send. */
static void blocks(void) {
    for (int i = 0; i < 3; i++) {
        MPI_Request request;
        if (rank) {
            while (i && access(i == 1 ? "gate1" : "gate2", F_OK)) usleep(1000);
            MPI_Send(&value, 1, MPI_INT, 0, 7, WORLD);
            continue;
        }
        MPI_Irecv(&value, 1, MPI_INT, 1, 7, WORLD, &request);
        if (i < 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
        else for (flag = 0; !flag;) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    }
}

static jmp_buf recovery;
static void jump_out(MPI_Comm *comm, int *code, ...) { longjmp(recovery, 1); }

static void jumps_out(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(recovery)) MPI_Send(&value, 1, MPI_INT, 99, 0, WORLD);
    MPI_Barrier(WORLD);
}

/* As PETSc does, an attribute's destructor frees a communicator from inside MPI. */
static int free_inner(MPI_Comm outer, int key, void *inner, void *state) { return MPI_Comm_free(inner); }

static void frees_in_callback(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
    for (int i = 0; i < 3; i++) {
        MPI_Comm outer, inner;
        MPI_Comm_dup(WORLD, &outer);
        MPI_Comm_dup(WORLD, &inner);
        MPI_Comm_set_attr(outer, key, &inner);
        to_self(1, inner);
        MPI_Comm_free(&outer);
    }
}

static void aborts(void) { MPI_Abort(WORLD, 3); }

static void dies(void) {
    MPI_Barrier(WORLD);
    _exit(4);
}

/* The recorder's socket is replaced by one of the program's, which must hear nothing. */
static int ends[2] = {-1, -1};
static void steals_descriptor(void) {
    int type, stolen = 0;
    socklen_t length = sizeof type;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    for (int fd = 3; fd < 1024; fd++)
        if (!getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &length) && type == SOCK_SEQPACKET) stolen = dup2(ends[0], fd);
    CHECK(stolen);
}

extern int MPI_Buffer_flush(void) __attribute__((weak));
static void probes_symbols(void) { printf("%d %d\n", !!MPI_Buffer_flush, !!dlsym(RTLD_DEFAULT, "MPI_Send_c")); }

int main(int argc, char **argv) {
#define CASE(name) {#name, name},
    const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(polls) CASE(bursts) CASE(pause_and_resume) CASE(shared_handles) CASE(freed_requests) CASE(errors)
        CASE(keeps_errno) CASE(children) CASE(spawns) CASE(threads) CASE(crowd) CASE(rivals) CASE(many_tags)
        CASE(many_requests) CASE(many_communicators) CASE(many_sites) CASE(helpers) CASE(blocks) CASE(aborts)
        CASE(jumps_out) CASE(frees_in_callback) CASE(dies) CASE(steals_descriptor) CASE(probes_symbols)};
    int chosen = 0, threaded = !!strstr("threads crowd rivals", argv[1]);
    while (strcmp(cases[chosen].name, argv[1])) chosen++;
    MPI_Init_thread(&argc, &argv, threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &flag);
    MPI_Comm_rank(WORLD, &rank);
    dlerror();
    arguments = argv;
    cases[chosen].run();
    MPI_Finalize();
    CHECK(ends[1] < 0 || recv(ends[1], &value, 1, MSG_DONTWAIT) < 0);
    return 0;
}
