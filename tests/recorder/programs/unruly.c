/* Acts out the habits that its arguments name, in their order. What it prints and writes depends on nothing else. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

/* Open MPI's output is a terminal, where a signal can interrupt even a write that need not wait. */
#define SAY(format, ...)                                                                        \
    do {                                                                                        \
        char line[128];                                                                         \
        int length = snprintf(line, sizeof line, "rank %d: " format "\n", rank, ##__VA_ARGS__); \
        TEMP_FAILURE_RETRY(write(STDOUT_FILENO, line, length));                                 \
    } while (0)

enum { NUMBERS = 2048, THREADS = 3, ROUNDS = 6, COROUTINE_BYTES = 1 << 18, STACK_LEFT = 4096 };

static char **next;
static int rank, level, input, ends[2];
static char taken[NUMBERS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* Bursts long enough to be metered, between messages to itself. */
static long exchange(MPI_Comm comm, int tag) {
    long sum = 0, in;
    for (long out = 0; out < ROUNDS; out++) {
        MPI_Request request;
        for (double end = now() + 0.001; now() < end;) continue;
        MPI_Irecv(&in, 1, MPI_LONG, 0, tag, comm, &request);
        MPI_Send(&out, 1, MPI_LONG, 0, tag, comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum += in;
    }
    return sum;
}

static void work(void) {
    long sum = exchange(MPI_COMM_SELF, 0);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    SAY("sum %ld", sum);
}

static void begin(int wanted) {
    MPI_Init_thread(NULL, NULL, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    input = open("/proc/self/exe", O_RDONLY);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
}
static void init_single(void) { begin(MPI_THREAD_SINGLE); }
static void init_serialized(void) { begin(MPI_THREAD_SERIALIZED); }
static void init_multiple(void) { begin(MPI_THREAD_MULTIPLE); }

static void set_timer(int microseconds) {
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void finalize(void) {
    set_timer(0);
    MPI_Finalize();
    int closed = 0;
    for (int fd = 0; fd < NUMBERS; fd++) closed += taken[fd] && fcntl(fd, F_GETFD) < 0;
    SAY("%d closed, %ld read, %zd written", closed, (long)lseek(input, 0, SEEK_CUR), read(ends[1], (char[8]){0}, 8));
}

/* A loop that closed everything would break MPI, which has no descriptor of these two kinds. */
static int is_spare(int fd) {
    char path[32], target[64] = "";
    int type = 0;
    sprintf(path, "/proc/self/fd/%d", fd);
    if (taken[fd] || readlink(path, target, sizeof target - 1) < 0) return 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return strstr(target, "perf_event") || type == SOCK_SEQPACKET;
}

/* Puts `own` in the place of every `stride`th spare descriptor, from the last one down. */
static void replace(int own, int stride) {
    for (int fd = NUMBERS - 1, seen = 0; fd > 2; fd--)
        if (fd != own && is_spare(fd) && seen++ % stride == 0) {
            close(fd);
            taken[fd] = dup2(own, fd) == fd;
        }
}

static void close_spare(void) { replace(-1, 1); }
static void close_some(void) { replace(-1, 4); }
static void reuse_for_file(void) { replace(input, 1); }
static void reuse_for_socket(void) { replace(ends[0], 1); }

static void reuse_for_counter(void) {
    struct perf_event_attr counter = {.size = sizeof counter, .type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
    int own = syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0);
    replace(own, 1);
    close(own);
}

static void close_all(void) {
    int launchers = atoi(getenv("PMI_FD") ?: "0");
    for (int fd = 3; fd < NUMBERS; fd++)
        if (fd != launchers) close(fd);
}

static void lowest_number(void) {
    int fd = dup(STDERR_FILENO);
    SAY("lowest %d", fd);
    close(fd);
}

static void reap(void) {
    int status;
    for (pid_t child; (child = wait(&status)) > 0 || errno == EINTR;)
        if (child > 0) SAY("a child's status is %d", status);
}

static void forks(void) {
    if (!fork()) exit(3);
    reap();
}

static void forks_and_execs(void) {
    if (!fork()) _exit(execl("/bin/sh", "sh", "-c", "echo $HABIT >>children; exit 4", NULL));
    reap();
}

static void catch(int signal) { (void)signal; }

static void interrupts(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = catch}, NULL);
    set_timer(500);
}

static void signals(void) {
    sigset_t blocked;
    struct sigaction old;
    long state = 0;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &old);
        state = state << 2 | (old.sa_handler == SIG_DFL) << 1 | sigismember(&blocked, number);
    }
    SAY("signals %lx", state);
    for (const int *number = (int[]){SIGUSR1, SIGCHLD, SIGTERM, 0}; *number; number++) {
        sigaction(*number, &(struct sigaction){.sa_handler = catch}, &old);
        raise(*number);
        sigaction(*number, &old, NULL);
    }
}

static void moves(void) {
    mkdir("below", 0777);
    SAY("moved %d", chdir("below"));
}

static void writes(void) {
    char name[32];
    sprintf(name, "file.%d", rank);
    int file = open(name, O_WRONLY | O_CREAT | O_APPEND, 0666);
    dprintf(file, "%s, then %s\n", getenv("HABIT") ?: "nothing", *next ?: "nothing");
    close(file);
}

static FILE *stream(const char *name, const char *mode) {
    char path[32];
    sprintf(path, "%s.%d", name, rank);
    return fopen(path, mode);
}

/* The last stream is left for exit to flush. */
static void uses_stdio(void) {
    char first[32] = "";
    FILE *file = stream("stdio", "w+"), *wide = stream("wide", "w");
    fprintf(file, "%d %s\n", rank, *next ?: "nothing");
    rewind(file);
    SAY("read back %s", strtok(fgets(first, sizeof first, file), "\n"));
    SAY("wide %d", fwprintf(wide, L"%ls\n", L"letters"));
    SAY("closed %d", fclose(wide));
    fputs("unflushed", freopen("/dev/null", "w", file));
    fclose(file);
    fputs("at exit\n", stream("left", "w"));
}

static void fails_at_io(void) {
#define TRY(call) (errno = 0, result = (long)(call), error = errno, ({ SAY("%.40s gives %ld, %d", #call, result, error); }))
    long result;
    int error, file = open("/dev/full", O_WRONLY), own = fileno(tmpfile());
    TRY(write(file, "x", 1));
    TRY(read(file, &error, 1));
    TRY(write(-1, "x", 1));
    TRY(write(1 << 30, "x", 1));
    TRY(write(own, NULL, 1));
    TRY(pwrite(own, "abc", 3, 7));
    TRY(writev(own, (struct iovec[]){{"ab", 2}, {"c", 1}}, 2));
    TRY(ftruncate(own, -1));
    TRY(posix_fallocate(file, 0, 1));
    TRY(fsync(own));
    TRY(open("/no/such/file", O_RDONLY));
    TRY(fopen("/no/such/file", "r"));
    TRY(close(file));
    TRY(close(file));
    TRY(close(own));
}

static void keeps_modes(void) {
    char name[32];
    struct stat about;
    sprintf(name, "mode.%d", rank);
    int file = openat(AT_FDCWD, name, O_WRONLY | O_CREAT, 0604);
    fstat(file, &about);
    SAY("mode %o", about.st_mode);
    close(file);
}

static void write_to_scratch(int signal) {
    int kept = errno, file = open("/tmp", O_TMPFILE | O_WRONLY, 0600);
    write(file, &signal, sizeof signal);
    close(file);
    errno = kept;
}

static void writes_in_handler(void) {
    struct sigaction old;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_to_scratch, .sa_flags = SA_RESTART}, &old);
    set_timer(300);
    for (int i = 0; i < 600; i++) write_to_scratch(0);
    set_timer(0);
    sigaction(SIGALRM, &old, NULL);
}

static void *read_for_ever(void *pipe_end) { return (void *)read(*(int *)pipe_end, &(char){0}, 1); }

static void cancels_a_reader(void) {
    int pipe_ends[2];
    pthread_t reader;
    void *result;
    pipe(pipe_ends);
    pthread_create(&reader, NULL, read_for_ever, pipe_ends);
    pthread_cancel(reader);
    pthread_join(reader, &result);
    SAY("cancelled %d", result == PTHREAD_CANCELED);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static void redirects_in_vfork(void) {
    FILE *file = stream("redirected", "a");
    if (!vfork()) {
        dup2(fileno(file), STDOUT_FILENO);
        write(STDOUT_FILENO, "child\n", 6);
        _exit(2);
    }
    reap();
    fclose(file);
}

static void sets_variable(void) { setenv("HABIT", "set", 1); }
static void clears_environment(void) { clearenv(); }

static void limit(int resource, rlim_t most) {
    struct rlimit limits;
    getrlimit(resource, &limits);
    limits.rlim_cur = most;
    setrlimit(resource, &limits);
}

static void limits_descriptors(void) { limit(RLIMIT_NOFILE, 100); }
static void limits_file_size(void) { limit(RLIMIT_FSIZE, 10000000); }

static void work_within(int resource, rlim_t most) {
    struct rlimit old;
    getrlimit(resource, &old);
    limit(resource, most);
    SAY("sum %ld", exchange(MPI_COMM_SELF, 0));
    setrlimit(resource, &old);
}

/* Not 0, as MPI's own thread may poll only as many descriptors as the limit allows. */
static void no_descriptors(void) {
    int lowest = dup(STDERR_FILENO);
    close(lowest);
    work_within(RLIMIT_NOFILE, lowest);
}

/* After a round that has given MPI the memory that it needs. */
static void no_memory(void) {
    exchange(MPI_COMM_SELF, 0);
    work_within(RLIMIT_AS, 0);
}

struct task {
    pthread_t thread;
    MPI_Comm comm;
    long tag, sum;
    void (*last)(void);
};

static void *run_task(void *argument) {
    struct task *task = argument;
    task->sum = exchange(task->comm, task->tag);
    if (task->last) task->last();
    return NULL;
}

static void run_threads(MPI_Comm comm, int together, void (*last)(void)) {
    struct task tasks[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tasks[i] = (struct task){.comm = comm, .tag = i + 1, .last = last};
        pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]);
        if (!together) pthread_join(tasks[i].thread, NULL);
    }
    for (int i = 0; i < THREADS; i++) {
        if (together) pthread_join(tasks[i].thread, NULL);
        SAY("thread's sum %ld", tasks[i].sum);
    }
}

static void threads(void) { run_threads(MPI_COMM_SELF, level == MPI_THREAD_MULTIPLE, NULL); }
static void threads_that_reuse(void) { run_threads(MPI_COMM_SELF, 0, reuse_for_counter); }
static void write_scratch_files(void) { for (int i = 0; i < 100; i++) write_to_scratch(0); }
static void threads_that_write(void) { run_threads(MPI_COMM_SELF, level == MPI_THREAD_MULTIPLE, write_scratch_files); }
static void threads_that_fork(void) { run_threads(MPI_COMM_SELF, 0, forks); }

/* The plug-ins are built from plugin.c. They lie beside the program, whose RUNPATH leads there. */
static void use_plugin(const char *name) {
    void *plugin = dlopen(name, RTLD_NOW);
    double (*step)(void) = dlsym(plugin, "step"), sum = 0;
    for (int i = 0; i < 3; i++) sum += step();
    SAY("%s gives %g and closes with %d", name, sum, dlclose(plugin));
}

static void reloads_plugins(void) {
    for (int i = 0; i < 4; i++) use_plugin(i % 2 ? "small.so" : "large.so");
}

/* It ends at a page that cannot be read, and begins at one. */
static char *guarded_stack(size_t bytes) {
    char *start = mmap(NULL, bytes + 2 * getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + getpagesize();
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    return start;
}

static void send_nowhere(void) {
    for (int i = 0; i < 3; i++) MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF);
}

/* As small coroutine libraries do it: the call frame information does not say that the stack has changed. */
__attribute__((noinline)) static void run_on(char *top, void (*function)(void)) {
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(top), "+S"(function)
                     :
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory", "cc");
#else
    function();
#endif
}

static void uses_own_stack(void) {
    char *stack = guarded_stack(COROUTINE_BYTES);
    run_on(stack + COROUTINE_BYTES, send_nowhere);
    munmap(stack, COROUTINE_BYTES);
}

static void uses_context(void) {
    ucontext_t caller, task;
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = guarded_stack(COROUTINE_BYTES), .ss_size = COROUTINE_BYTES};
    task.uc_link = &caller;
    makecontext(&task, send_nowhere, 0);
    swapcontext(&caller, &task);
    munmap(task.uc_stack.ss_sp, COROUTINE_BYTES);
}

/* As InfiniBand's library does to a buffer that it registers, which splits the stack's mapping. The stack then grows. */
static void pins_a_buffer(void) {
    volatile char buffer[1 << 21];
    madvise((void *)((uintptr_t)&buffer[sizeof buffer / 2] & -getpagesize()), getpagesize(), MADV_DONTDUMP);
    buffer[0] = 0;
    use_plugin("small.so");
    buffer[0] = 1;
}

/* The thread's first call of MPI is in a plug-in that nothing has called yet. MPI has been through that call before. */
static void *in_thread(void *(*function)(void *), const pthread_attr_t *attributes) {
    void *plugin = dlopen("small.so", RTLD_NOW), *result;
    pthread_t thread;
    send_nowhere();
    pthread_create(&thread, attributes, function, dlsym(plugin, "step"));
    pthread_join(thread, &result);
    dlclose(plugin);
    return result;
}

static void *step_near_the_end(void *step) {
    pthread_attr_t attributes;
    char *lowest;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&lowest, &(size_t){0});
    pthread_attr_destroy(&attributes);
    volatile char filler[(char *)__builtin_frame_address(0) - lowest - STACK_LEFT];
    filler[0] = 0;
    return (void *)(long)(((double (*)(void))step)() + filler[0]);
}

static void uses_small_stack(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * PTHREAD_STACK_MIN);
    SAY("small stack gives %ld", (long)in_thread(step_near_the_end, &attributes));
    pthread_attr_destroy(&attributes);
}

static int steps_made;

/* The bursts are long enough to be metered. */
static void *step_while_cancelled(void *step) {
    pthread_cancel(pthread_self());
    for (steps_made = 0; steps_made < ROUNDS; steps_made++) {
        for (double end = now() + 0.001; now() < end;) continue;
        ((double (*)(void))step)();
    }
    pthread_testcancel();
    return NULL;
}

static void cancels_a_caller(void) {
    int was_cancelled = in_thread(step_while_cancelled, NULL) == PTHREAD_CANCELED;
    SAY("cancelled %d after %d steps", was_cancelled, steps_made);
}

static void exits(void) { exit(5); }
static void exits_at_once(void) { _exit(6); }
static void is_killed(void) { raise(SIGKILL); }

static void execs(void) {
    set_timer(0);
    next[-1] = "unruly";
    execv("/proc/self/exe", next - 1);
}

int main(int argc, char **argv) {
#define HABIT(name) {#name, name},
    const struct { const char *name; void (*act)(void); } habits[] = {
        HABIT(init_single) HABIT(init_serialized) HABIT(init_multiple) HABIT(work) HABIT(finalize)
        HABIT(close_spare) HABIT(close_some) HABIT(close_all) HABIT(lowest_number)
        HABIT(reuse_for_file) HABIT(reuse_for_socket) HABIT(reuse_for_counter)
        HABIT(forks) HABIT(forks_and_execs) HABIT(execs) HABIT(interrupts) HABIT(signals)
        HABIT(moves) HABIT(writes) HABIT(sets_variable) HABIT(clears_environment)
        HABIT(limits_descriptors) HABIT(limits_file_size) HABIT(no_descriptors) HABIT(no_memory)
        HABIT(threads) HABIT(threads_that_reuse) HABIT(threads_that_fork)
        HABIT(uses_stdio) HABIT(fails_at_io) HABIT(keeps_modes) HABIT(writes_in_handler) HABIT(cancels_a_reader)
        HABIT(redirects_in_vfork) HABIT(threads_that_write)
        HABIT(reloads_plugins) HABIT(uses_own_stack) HABIT(uses_context) HABIT(uses_small_stack) HABIT(cancels_a_caller)
        HABIT(pins_a_buffer) HABIT(exits) HABIT(exits_at_once) HABIT(is_killed)};
    for (next = argv + 1; *next;) {
        size_t habit = 0;
        while (strcmp(habits[habit].name, *next))
            if (++habit == sizeof habits / sizeof *habits) abort();
        next++;
        habits[habit].act();
    }
    SAY("done");
}
