/* Meets the fault that its first argument names. With `own` as its second, it has a handler that says what it was
 * given. `live` handles faults in its normal work, as a virtual machine does. Built with -DWITH_MPI, it has MPI's handlers. */
#define _GNU_SOURCE
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define WAY(name) __attribute__((noinline)) static void name(void)

static volatile int zero, handled;
static char *page;

WAY(segv) { *(volatile int *)(8L + zero) = 1; }
WAY(fpe) { zero = 7 / zero; raise(SIGFPE); }
WAY(bus) { *(volatile char *)mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fileno(tmpfile()), 0) = 1; }
WAY(aborts) { abort(); }
WAY(overflow) {
    volatile char room[512];
    room[zero] = 1;
    if (!zero) overflow();
    zero = room[zero];
}

static void *in_worker(void *unused) { segv(); return unused; }

/* The process would end well if the crash were held up. */
WAY(thread) {
    pthread_t worker;
    pthread_create(&worker, NULL, in_worker, NULL);
    usleep(200000);
    exit(0);
}

static void report(int number, siginfo_t *about, void *context) {
    void *frames[64];
    sigset_t blocked;
    (void)context;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    dprintf(1, "signal %d, code %d, %d frames, %d blocked\n", number, about->si_code, backtrace(frames, 64), sigismember(&blocked, SIGUSR1));
    signal(number, SIG_DFL);
    raise(number);
}

static void mend(int number, siginfo_t *about, void *context) {
    (void)number, (void)context;
    handled += about->si_addr == page;
    mprotect(page, 4096, PROT_WRITE);
}

WAY(live) {
    struct sigaction action = {.sa_sigaction = mend, .sa_flags = SA_SIGINFO}, seen;
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 20000; round++) {
        if (round % 100 == 0) sigaction(SIGSEGV, &action, NULL);
        mprotect(page, 4096, PROT_NONE);
        *(volatile char *)page = 1;
    }
    sigaction(SIGSEGV, NULL, &seen);
    printf("%d faults handled, by its own handler: %d\n", handled, seen.sa_sigaction == mend);
}

int main(int argc, char **argv) {
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
#endif
    int numbers[] = {SIGSEGV, SIGFPE, SIGBUS, SIGABRT, SIGTERM};
    for (int i = 0; i < 5; i++) {
        struct sigaction before, own = {.sa_sigaction = report, .sa_flags = SA_SIGINFO};
        sigaction(numbers[i], argc > 2 ? &own : NULL, &before);
        dprintf(1, "signal %d had %s\n", numbers[i], before.sa_handler == SIG_DFL ? "no handler" : "a handler");
    }
    if (!strcmp(argv[1], "segv")) segv();
    if (!strcmp(argv[1], "fpe")) fpe();
    if (!strcmp(argv[1], "bus")) bus();
    if (!strcmp(argv[1], "aborts")) aborts();
    if (!strcmp(argv[1], "overflow")) overflow();
    if (!strcmp(argv[1], "thread")) thread();
    if (!strcmp(argv[1], "live")) live();
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
