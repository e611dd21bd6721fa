#include "process/cpu_time.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/memory.h"
#include "process/state.h"
#include "system/clock.h"
#include "system/guard.h"

static bool busy;
static int64_t counted[MAX_TEAM]; /* each OpenMP thread's CPU clock, when it was last read */
static int64_t team_cpu;          /* the CPU time of all those threads */
static pthread_key_t thread_end;

static void count_thread(size_t slot) {
    struct timespec time;
    /* The kernel's id for the CPU clock of a thread. */
    if (clock_gettime(~(unsigned)header->team_threads[slot] << 3 | 6, &time)) return;
    int64_t now = time.tv_sec * 1000000000 + time.tv_nsec;
    team_cpu += now - counted[slot];
    counted[slot] = now;
}

static void forget_thread(void *id) {
    if (!recording) return;
    GUARD(&busy);
    count_thread((int32_t *)id - header->team_threads);
    *(int32_t *)id = 0;
}

COLD void register_team_thread(void) {
    static bool keyed;
    KEEP_ERRNO;
    GUARD(&busy);
    keyed = keyed || !pthread_key_create(&thread_end, forget_thread);
    for (size_t slot = 0; keyed && slot < MAX_TEAM; slot++)
        if (!header->team_threads[slot]) {
            header->team_threads[slot] = syscall(SYS_gettid);
            counted[slot] = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
            pthread_setspecific(thread_end, &header->team_threads[slot]);
            break;
        }
}

COLD void read_other_cpu(void) {
    static int64_t before = -1;
    KEEP_ERRNO;
    GUARD(&busy);
    for (size_t slot = 0; slot < MAX_TEAM; slot++)
        if (header->team_threads[slot]) count_thread(slot);
    int64_t main_cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    int64_t others = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - main_cpu - team_cpu;
    if (before < 0) before = others;
    header->other_cpu = others > before ? others - before : 0;
}
