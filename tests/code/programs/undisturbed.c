/* undisturbed HABIT   Does something that a profiler's signal could spoil, and prints what it has seen.
   It computes meanwhile, in a function with the habit's name, so that there are samples. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
enum { PAGE = 4096, MILLISECOND = 400000 /* turns of `spin`, roughly */ };

static char **arguments;
static volatile sig_atomic_t caught[NSIG];

static inline __attribute__((always_inline)) void spin(long turns) {
    for (volatile double x = 1; turns--;) x = x * 0.5 + 1;
}

static void catch(int number) { caught[number]++; }

static char *above_a_guard(size_t bytes) {
    char *memory = mmap(NULL, PAGE + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, PAGE, PROT_NONE);
    return memory + PAGE;
}

/* None of these calls is restarted after a handler. */
KEPT static void *sleeps_briefly(void *count) {
    int events = epoll_create(1);
    struct timespec moment = {0, 1000};
    sigset_t nothing;
    sigemptyset(&nothing);
    for (int i = 0; i < 3000; i++) {
        spin(MILLISECOND / 20);
        *(int *)count += nanosleep(&moment, NULL) && errno == EINTR;
        *(int *)count += ppoll(NULL, 0, &moment, &nothing) && errno == EINTR;
        *(int *)count += sigtimedwait(&nothing, NULL, &moment) && errno == EINTR;
        *(int *)count += epoll_wait(events, &(struct epoll_event){0}, 1, 0) && errno == EINTR;
    }
    return NULL;
}

KEPT static void sleeps(void) {
    int mine = 0, its = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, sleeps_briefly, &its);
    sleeps_briefly(&mine);
    pthread_join(thread, NULL);
    printf("%d calls were cut short\n", mine + its);
}

KEPT static void catches_all(void) {
    int count = 0;
    for (int number = 1; number < NSIG; number++) signal(number, catch);
    spin(300 * MILLISECOND);
    for (int number = 1; number < NSIG; number++) count += caught[number], signal(number, SIG_DFL);
    spin(100 * MILLISECOND);
    printf("%d signals came\n", count);
}

KEPT static void blocks_all(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    spin(300 * MILLISECOND);
    printf("signal %d is pending\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
}

KEPT static void profiles_itself(void) {
    signal(SIGPROF, catch);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    while (caught[SIGPROF] < 30) spin(MILLISECOND);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    puts("its own timer works");
}

KEPT static void *until_cancelled(void *unused) {
    for (;;) spin(MILLISECOND), pthread_testcancel();
    return unused;
}

/* glibc has every thread do this, by the signal that also brings samples. */
KEPT static void sets_its_user(void) {
    pthread_t thread;
    int failures = 0;
    pthread_create(&thread, NULL, until_cancelled, NULL);
    for (int i = 0; i < 30; i++) spin(10 * MILLISECOND), failures += setuid(getuid());
    pthread_cancel(thread);
    printf("%d failures, joined %d\n", failures, pthread_join(thread, NULL));
}

static ucontext_t caller, task;
KEPT static void on_a_tiny_stack(void) { spin(300 * MILLISECOND); }

KEPT static void has_a_tiny_stack(void) {
    getcontext(&task);
    task.uc_stack = (stack_t){.ss_sp = above_a_guard(PAGE), .ss_size = 512};
    task.uc_link = &caller;
    makecontext(&task, on_a_tiny_stack, 0);
    printf("returned %d\n", swapcontext(&caller, &task));
}

/* The kernel's own frame does not fit on it, which harms nobody until a signal comes. */
KEPT static void has_a_tiny_signal_stack(void) {
    int result = sigaltstack(&(stack_t){.ss_sp = above_a_guard(PAGE), .ss_size = 2048}, NULL);
    spin(100 * MILLISECOND);
    result += sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    spin(300 * MILLISECOND);
    printf("set %d\n", result);
}

KEPT static void works_in_handler(int number) { spin(300 * MILLISECOND), caught[number]++; }

KEPT static void works_in_a_handler(void) {
    signal(SIGUSR1, works_in_handler);
    raise(SIGUSR1);
    printf("caught %d\n", caught[SIGUSR1]);
}

KEPT static void closes_descriptors(void) {
    for (int number = 700; number < 1024; number++) close(number);
    spin(400 * MILLISECOND);
    puts("closed");
}

static int count_entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int count_lines(const char *path) {
    int count = 0;
    FILE *file = fopen(path, "r");
    for (int letter; file && (letter = getc(file)) != EOF;) count += letter == '\n';
    if (file) fclose(file);
    return count;
}

KEPT static int briefly(void *milliseconds) { return spin((long)milliseconds * MILLISECOND / 10), 7; }

KEPT static void makes_threads(void) {
    int results = 0, before = 0;
    for (long i = 0; i < 2000; i++) {
        thrd_t thread;
        int result;
        thrd_create(&thread, briefly, (void *)(i % 500 == 499 ? 1000L : 1));
        thrd_join(thread, &result);
        results += result;
        if (i == 0) before = count_entries("/proc/self/fd") + count_lines("/proc/self/timers") + count_lines("/proc/self/maps");
    }
    int after = count_entries("/proc/self/fd") + count_lines("/proc/self/timers") + count_lines("/proc/self/maps");
    printf("%d; %d things were left behind\n", results, after - before);
}

/* Its child holds all its descriptors while the new program computes. */
KEPT static void becomes_another(void) {
    int ends[2];
    spin(300 * MILLISECOND);
    MPI_Finalize();
    if (!pipe(ends) && !_Fork()) close(ends[1]), _exit(read(ends[0], ends, 1));
    execv(*arguments, (char *[]){*arguments, "again", NULL});
}

int main(int argc, char **argv) {
#define HABIT(name) if (!strcmp(argv[1], #name)) name();
    if (!strcmp(argv[1], "again")) return spin(200 * MILLISECOND), puts("ran again") < 0;
    MPI_Init(&argc, &argv);
    arguments = argv;
    HABIT(sleeps) HABIT(catches_all) HABIT(blocks_all) HABIT(profiles_itself) HABIT(sets_its_user) HABIT(has_a_tiny_stack)
    HABIT(has_a_tiny_signal_stack) HABIT(works_in_a_handler) HABIT(closes_descriptors) HABIT(makes_threads) HABIT(becomes_another)
    return MPI_Finalize();
}
