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

/* Of the threads that are neither the main one nor OpenMP's: their CPU time at the first reading and at the latest, and
   the part in which they stood in for the main one. */
static int64_t first_reading = -1, latest_reading, stood_in;

/* A reading takes a system call for each of OpenMP's threads. So bursts begin with one only while others stand in. */
static bool is_watching;

static COLD void take_reading(void) {
    KEEP_ERRNO;
    GUARD(&busy);
    for (size_t slot = 0; slot < MAX_TEAM; slot++)
        if (header->team_threads[slot]) count_thread(slot);
    int64_t main_cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    latest_reading = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - main_cpu - team_cpu;
    if (first_reading < 0) first_reading = latest_reading;
}

COLD void read_other_cpu(void) {
    static int64_t stood_in_before;
    take_reading();
    int64_t beside = latest_reading - first_reading - stood_in;
    header->other_cpu = beside > 0 ? beside : 0;
    is_watching = is_watching && stood_in > stood_in_before;
    stood_in_before = stood_in;
}

void watch_other_threads(void) {
    if (is_watching) take_reading();
}

int64_t worked_in_place(int64_t slept) {
    enum { SHORTEST_NS = 100000 }; /* less may be the clocks' own error, and is not worth a reading */
    if (slept < SHORTEST_NS) return 0;
    int64_t before = latest_reading;
    take_reading();
    int64_t worked = latest_reading - before < slept ? latest_reading - before : slept;
    if (!(is_watching = worked > SHORTEST_NS / 2)) return 0;
    stood_in += worked;
    return worked;
}
