/* GCC's OpenMP runtime has no interface for tools, so its functions are wrapped. */
#include "call.h"
#include "ompt.h"
#include "runtimes.h"
#include "teams.h"

/* Every argument is an integer or a pointer. Surplus ones are harmless. */
#define SEVEN_MORE word b, word c, word d, word e, word f, word g, word h

/* Of the latest region that this thread has begun or joined. */
static PER_THREAD const struct runtime *latest;

/* A call at the end of a function returns to that function's caller, which may know nothing of OpenMP. */
HOT const struct runtime *runtime_for(word code) { return runtime_of(code) ?: latest ?: any_runtime(); }

/* Stands in for a region's data. It changes seldom, and so stays in every thread's cache. */
static struct region {
    word reductions; /* the runtime looks for them at the start of the data */
    word body, data;
    const struct runtime *runtime;
} regions[1 << REGION_BITS];

/* A thread stays in the team after its body, since it may run tasks in the closing barrier. */
static void run_body(const struct region *region) {
    latest = region->runtime;
    join_team(latest->thread_number(), latest->team_size());
    ((void (*)(word))region->body)(region->data);
    set_working(false);
}

HOT word run_region(const struct runtime *runtime, word (*real)(word, ...), struct frame caller, word body, SEVEN_MORE) {
    latest = runtime;
    if (runtime->has_ompt) {
        announce_region(body, caller);
        return real(body, b, c, d, e, f, g, h);
    }
    if (!begin_team(body, caller)) {
        word result = real(body, b, c, d, e, f, g, h);
        leave_nested();
        return result;
    }
    struct region *region = &regions[slot_of(body, REGION_BITS)];
    word reductions = real == runtime->parallel_reductions && b ? *(word *)b : 0;
    if (region->body != body || region->data != b || region->reductions != reductions || region->runtime != runtime)
        *region = (struct region){reductions, body, b, runtime};
    word result = real((word)run_body, region, c, d, e, f, g, h);
    end_team();
    return result;
}

#define WRAP_PARALLEL(name)                                                                          \
    EXPORT word GOMP_##name(word body, SEVEN_MORE) {                                                 \
        const struct runtime *runtime = runtime_for(body);                                           \
        return run_region(runtime, runtime->name, (struct frame){CALLER}, body, b, c, d, e, f, g, h); \
    }
GOMP_PARALLELS(WRAP_PARALLEL)

#define WRAP_WAIT(name, after)                                                         \
    EXPORT word GOMP_##name(word argument) {                                           \
        const struct runtime *runtime = runtime_for((word)__builtin_return_address(0)); \
        if (runtime->has_ompt) return runtime->name(argument);                         \
        bool was = set_working(false);                                                 \
        word result = runtime->name(argument);                                         \
        after;                                                                         \
        return result;                                                                 \
    }
#define WRAP_BARRIER(name) WRAP_WAIT(name, (void)was; pass_barrier())
#define WRAP_OTHER_WAIT(name) WRAP_WAIT(name, set_working(was))
GOMP_BARRIERS(WRAP_BARRIER)
GOMP_WAITS(WRAP_OTHER_WAIT)

/* A task may run while its thread waits. Its data is the runtime's to copy, so each task's function gets a
   stand-in of its own. */
static void (*task_bodies[256])(void *);

static __attribute__((noinline)) void run_task(void *data, int number) {
    bool was = set_working(true);
    task_bodies[number](data);
    set_working(was);
}

#define SIXTEEN(X, high)                                                                            \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) X(high##8) \
    X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define FOUR(X, a, b, c, d) SIXTEEN(X, 0x##a) SIXTEEN(X, 0x##b) SIXTEEN(X, 0x##c) SIXTEEN(X, 0x##d)
#define EACH_TASK(X) FOUR(X, 0, 1, 2, 3) FOUR(X, 4, 5, 6, 7) FOUR(X, 8, 9, a, b) FOUR(X, c, d, e, f)
#define DEFINE_STAND_IN(number) static void task_##number(void *data) { run_task(data, number); }
#define NAME_STAND_IN(number) task_##number,
EACH_TASK(DEFINE_STAND_IN)
static void (*const stand_ins[])(void *) = {EACH_TASK(NAME_STAND_IN)};

/* The body itself, if there is none left. */
static word stand_in_for(word body) {
    for (unsigned tries = 0, at = slot_of(body, 8); tries < LENGTH(task_bodies); tries++, at = (at + 1) % LENGTH(task_bodies)) {
        void (*known)(void *) = OBSERVE(task_bodies[at]);
        if (!known) known = __sync_val_compare_and_swap(&task_bodies[at], NULL, (void *)body) ?: (void *)body;
        if ((word)known == body) return (word)stand_ins[at];
    }
    note(NOTE_OPENMP);
    return body;
}

/* A task loop waits for its tasks. */
#define WRAP_TASK(name)                                                                   \
    EXPORT word GOMP_##name(word body, SEVEN_MORE, word i, word j, word k) {              \
        const struct runtime *runtime = runtime_for(body);                                \
        if (runtime->has_ompt || !recording) return runtime->name(body, b, c, d, e, f, g, h, i, j, k); \
        bool waits = runtime->name != runtime->task, was = waits && set_working(false);   \
        word result = runtime->name(stand_in_for(body), b, c, d, e, f, g, h, i, j, k);    \
        if (waits) set_working(was);                                                      \
        return result;                                                                    \
    }
GOMP_TASKS(WRAP_TASK)
