/* The numbers and signatures are those of OpenMP 5.0, section 4.4. */
#include "openmp/ompt.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "core/call.h"
#include "openmp/teams.h"
#include "system/objects.h"
#include "system/settings.h"

enum { PARALLEL_BEGIN = 3, PARALLEL_END = 4, TASK_SCHEDULE = 6, IMPLICIT_TASK = 7, SYNC_REGION_WAIT = 16,
       MUTEX_ACQUIRE = 26, MUTEX_ACQUIRED = 27 };
enum { BEGIN = 1 };
enum { BARRIER = 1, IMPLICIT_BARRIER = 2, EXPLICIT_BARRIER = 3, RUNTIME_BARRIER = 4, WORKSHARE_BARRIER = 8,
       PARALLEL_BARRIER = 9 };
enum { LOCK = 1, NEST_LOCK = 3, CRITICAL = 5, ORDERED = 7 };
enum { LEAGUE = 0x40000000 };

/* In the data of a region, and of a task. */
enum { FOLLOWED = 1, WAITING = 2, NESTED = 4 };

static PER_THREAD struct {
    word code;
    struct frame caller;
} announced;

void announce_region(word code, struct frame caller) {
    announced.code = code;
    announced.caller = caller;
}

static void begin_region(word *task, word frame, word *region, unsigned threads, int flags, word returns_to) {
    (void)task, (void)frame;
    /* Two kinds of region are skipped. One is a league of a single team, which starts no thread. The other has no return
       address: the runtime puts it around each team, and later uses its data again for the program's own region. */
    *region = 0;
    if (!announced.code && (flags & LEAGUE ? threads == 1 : !returns_to)) return;
    bool followed = announced.code ? begin_team(announced.code, announced.caller)
                                   : begin_team(returns_to - 1, (struct frame){CALLER});
    announced.code = 0;
    *region = followed ? FOLLOWED : NESTED;
}

static void end_region(word *region) {
    if (*region == FOLLOWED) end_team();
    if (*region == NESTED) leave_nested();
    *region = 0;
}

/* A worker hears of its closing barrier's end, and of its task's, only when the next region begins. */
static void implicit_task(int endpoint, word *region, word *task, unsigned size, unsigned thread) {
    if (endpoint == BEGIN && region && *region == FOLLOWED) {
        *task = FOLLOWED;
        join_team(thread, size);
    } else if (endpoint != BEGIN && task && *task & FOLLOWED) {
        if (is_main_thread) set_working(false);
        leave_team();
    }
}

static void wait_in(int kind, int endpoint, word *region, word *task) {
    bool is_barrier = kind <= RUNTIME_BARRIER || kind == WORKSHARE_BARRIER || kind == PARALLEL_BARRIER;
    if (task) *task = endpoint == BEGIN ? *task | WAITING : *task & ~WAITING;
    if (endpoint == BEGIN) set_working(false);
    else if (!is_barrier) set_working(true);
    else if (region) pass_barrier(); /* a region's closing barrier comes without `region` */
}

static void switch_task(word *prior, int status, word *next) {
    (void)prior, (void)status;
    if (next) set_working(!(*next & WAITING));
}

/* If a lock is only tested and is taken, no callback says that the attempt is over. So a wait for a lock is counted
   only once the thread has got it. */
static PER_THREAD int64_t asked_for_mutex;

static bool makes_wait(int kind) { return kind == LOCK || kind == NEST_LOCK || kind == CRITICAL || kind == ORDERED; }

static void await_mutex(int kind) {
    if (makes_wait(kind)) asked_for_mutex = ticks();
}

static void get_mutex(int kind) {
    if (makes_wait(kind)) count_wait_since(asked_for_mutex);
}

static int initialise(void *(*look_up)(const char *)) {
    int (*set_callback)(int, void *) = look_up("ompt_set_callback");
    if (!set_callback) return false;
    set_callback(PARALLEL_BEGIN, begin_region);
    set_callback(PARALLEL_END, end_region);
    set_callback(IMPLICIT_TASK, implicit_task);
    set_callback(SYNC_REGION_WAIT, wait_in);
    set_callback(TASK_SCHEDULE, switch_task);
    set_callback(MUTEX_ACQUIRE, await_mutex);
    set_callback(MUTEX_ACQUIRED, get_mutex);
    return true;
}

static void finalise(void) {}

/* A runtime takes one tool, and the user's comes first. The runtime's own definition looks for the next. */
EXPORT void *ompt_start_tool(unsigned version, const char *runtime) {
    static struct { void *initialise, *finalise; word data; } tool = {initialise, finalise, 0};
    void *(*next)(unsigned, const char *) = next_symbol("ompt_start_tool"), *theirs = next ? next(version, runtime) : NULL;
    openmp_has_other_tool = theirs || getenv("OMP_TOOL_LIBRARIES") || first_symbol("__tsan_init");
    if (openmp_has_other_tool || !(recording_calls || read_settings())) return theirs;
    /* Without us, the runtime would load this tool, which serves only ThreadSanitizer. The C++ library comes with it,
       and flushes the program's output before a leak checker ends the process. */
    dlopen("libarcher.so", RTLD_LAZY);
    return &tool;
}
