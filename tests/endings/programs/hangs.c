/* After 50 steps of 10 ms, the job hangs in the way that its argument names. tests/endings/hangs.py has the answers.
 * The last rank is the odd one. The time at which it goes wrong is printed first. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WAY(name) __attribute__((noinline)) void name(void)
#define WORLD MPI_COMM_WORLD

static int rank, size, value, large[1 << 20];
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static volatile double residual = 1;
static volatile int flag;

static void work(double seconds) {
    for (double start = MPI_Wtime(); MPI_Wtime() - start < seconds;)
        for (volatile int i = 0; i < 10000; i++) continue;
}

static void print_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("%.3f\n", now.tv_sec + now.tv_nsec / 1e9);
    fflush(stdout);
}

static void in_thread(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

/* Stuck outside MPI, on the last rank. */
WAY(open_fifo) { mkfifo("control.fifo", 0600); flag = open("control.fifo", O_RDONLY); }
WAY(lock_twice) { pthread_mutex_lock(&first); pthread_mutex_lock(&first); flag++; }
WAY(converge) { while (residual > 0.5) residual = residual * 1.0; }
WAY(diverge) { for (double x = 1; residual > 0.5; x += 1) residual = 2 + sin(x); }
WAY(spin_on_flag) { while (!flag) continue; }
WAY(yield_on_flag) { while (!flag) sched_yield(); }
WAY(nap_on_flag) { while (!flag) usleep(20000); }
WAY(await_file) { while (access("never", F_OK)) sleep(1); }
WAY(sleep_for_ever) { sleep(100000); flag++; }
WAY(await_signal) { pause(); flag++; }
WAY(read_pipe) { int ends[2]; flag = pipe(ends); flag = read(ends[0], &value, 1); }
WAY(fill_pipe) { int ends[2]; flag = pipe(ends); flag = write(ends[1], large, sizeof large); }
WAY(read_stream) { int ends[2]; flag = pipe(ends); flag = fscanf(fdopen(ends[0], "r"), "%d", &value); }
WAY(read_socket) { int ends[2]; socketpair(AF_UNIX, SOCK_STREAM, 0, ends); flag = recv(ends[0], &value, 1, 0); }
WAY(poll_pipe) { int ends[2]; flag = pipe(ends); flag = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1); }
WAY(lock_file) { flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX); flag = flock(open("lock", O_RDWR), LOCK_EX); }
WAY(await_semaphore) { sem_t semaphore; sem_init(&semaphore, 0, 0); flag = sem_wait(&semaphore); }
WAY(upgrade_lock) { pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER; pthread_rwlock_rdlock(&lock); flag = pthread_rwlock_wrlock(&lock); }
WAY(take_spin_lock) { pthread_spinlock_t lock; pthread_spin_init(&lock, 0); pthread_spin_lock(&lock); flag = pthread_spin_lock(&lock); }
WAY(stop_itself) { raise(SIGSTOP); flag++; }
WAY(miss_condition) { pthread_cond_t change = PTHREAD_COND_INITIALIZER; pthread_mutex_lock(&first); flag = pthread_cond_wait(&change, &first); }
WAY(walk_circle) { struct node { struct node *volatile next; } a, b = {&a}; a.next = &b; for (struct node *at = &a; at; at = at->next) value++; }

static void *blocked_worker(void *unused) { lock_twice(); return unused; }
static void *endless_worker(void *unused) { diverge(); return unused; }
static void *crossing_worker(void *unused) { pthread_mutex_lock(&second); flag = 1; pthread_mutex_lock(&first); return unused; }
WAY(join_blocked) { in_thread(blocked_worker); }
WAY(join_endless) { in_thread(endless_worker); }
WAY(cross_locks) {
    pthread_t thread;
    pthread_mutex_lock(&first);
    pthread_create(&thread, NULL, crossing_worker, NULL);
    while (!flag) usleep(100);
    flag = pthread_mutex_lock(&second);
}
WAY(await_child) { if (!fork()) read_pipe(); flag = wait(NULL); }
WAY(lose_a_thread) {
    #pragma omp parallel num_threads(2)
    if (gettid() != getpid()) read_pipe();
}

/* Stuck in MPI, by what the last rank does. */
WAY(extra_barrier) { MPI_Barrier(WORLD); flag++; }
WAY(extra_bcast) { MPI_Bcast(&value, 1, MPI_INT, 0, WORLD); flag++; }
WAY(extra_split) { MPI_Comm part; MPI_Comm_split(WORLD, 0, 0, &part); }
WAY(extra_receive) { MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE); flag++; }
WAY(receive_from_any) { MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE); flag++; }
WAY(receive_from_self) { MPI_Recv(&value, 1, MPI_INT, rank, 1, WORLD, MPI_STATUS_IGNORE); flag++; }
WAY(extra_probe) { MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE); flag++; }
WAY(extra_ssend) { MPI_Ssend(&value, 1, MPI_INT, 0, 1, WORLD); flag++; }
WAY(extra_large_send) { MPI_Send(large, 1 << 20, MPI_INT, 0, 1, WORLD); flag++; }
WAY(extra_wait) { MPI_Request request; MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &request); MPI_Wait(&request, MPI_STATUS_IGNORE); }
WAY(test_for_ever) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 0, 1, WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}
WAY(probe_with_naps) { for (int found = 0; !found; usleep(5000)) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE); }
WAY(leave_loop) { MPI_Finalize(); exit(0); }

/* All ranks do these. */
WAY(swap_roots) { MPI_Bcast(&value, 1, MPI_INT, (rank + 1) % size, WORLD); flag++; }
WAY(receive_first) { MPI_Recv(&value, 1, MPI_INT, (rank + 1) % size, 1, WORLD, MPI_STATUS_IGNORE); flag++; }
WAY(send_first) { MPI_Send(large, 1 << 20, MPI_INT, (rank + 1) % size, 1, WORLD); flag++; }
WAY(differ_in_tags) { MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 1, &value, 1, MPI_INT, (rank + size - 1) % size, 2, WORLD, MPI_STATUS_IGNORE); flag++; }

/* These take some seconds, and are no hang. */
WAY(write_checkpoint) {
    FILE *file = fopen("checkpoint", "w");
    for (int part = 0; part < 80; part++) fwrite(large, 1, 1000, file), fflush(file), work(0.1);
    fclose(file);
}
WAY(sleep_a_while) { sleep(8); }

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    void (*way)(void) = dlsym(RTLD_DEFAULT, argv[1]);
    int is_for_all = way == swap_roots || way == receive_first || way == send_first || way == differ_in_tags;
    for (int step = 0; step < 60; step++) {
        work(0.01);
        if (step == 50 && rank == size - 1) print_time();
        if (step == 50 && (is_for_all || rank == size - 1)) way();
        MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD);
    }
    MPI_Finalize();
}
