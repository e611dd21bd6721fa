/* GCC's OpenMP runtime has no interface for tools, so its functions are wrapped. */
#include "core/call.h"
#include "openmp/ompt.h"
#include "openmp/runtimes.h"
#include "openmp/teams.h"

/* A wrapper has only a hidden version, so only code that was linked with a runtime finds it. A weak reference or
   dlsym finds what it would find without us. LLVM's and Intel's runtimes call their one version VERSION. */
#define EXPORT_AS(name, version)                               \
    __asm__(".symver openmp_" #name ", " #name "@" version);   \
    EXPORT word openmp_##name
#define ALSO_FOR_LLVM(name, version)                                                     \
    __asm__(".symver openmp_llvm_" #name ", " #name "@VERSION");                         \
    EXPORT __typeof__(openmp_##name) openmp_llvm_##name __attribute__((alias("openmp_" #name)));

/* Every argument is an integer or a pointer. Surplus ones are harmless. */
#define SEVEN_MORE word b, word c, word d, word e, word f, word g, word h

/* Of the latest region that this thread has begun or joined. */
static PER_THREAD const struct runtime *latest;

/* The runtime of the code at an address. After a tail call, the return address is in the caller's caller, which may
   not use OpenMP at all. The thread's latest runtime is taken then. */
HOT const struct runtime *runtime_for(word code) {
    return runtime_of(code) ?: (latest && is_current(latest->origin) ? latest : any_runtime());
}
#define CALLERS_RUNTIME runtime_for((word)__builtin_return_address(0))

/* What the runtime passes to `run_body` in place of the region's own data. It is written only when it changes, and
   so stays in every thread's cache. */
static struct region {
    word reductions; /* the runtime looks for them at the start of the data */
    word body, data;
    const struct runtime *runtime;
} regions[1 << REGION_BITS];

/* A thread stays in the team after its body, since it may run tasks in the closing barrier. */
static void run_body(const struct region *region) {
    latest = region->runtime;
    join_team(latest->omp_get_thread_num(0), latest->omp_get_num_threads(0));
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
    word reductions = real == runtime->GOMP_parallel_reductions && b ? *(word *)b : 0;
    if (region->body != body || region->data != b || region->reductions != reductions || region->runtime != runtime)
        *region = (struct region){reductions, body, b, runtime};
    word result = real((word)run_body, region, c, d, e, f, g, h);
    end_team();
    return result;
}

#define WRAP_PARALLEL(name, version)                                                                 \
    EXPORT_AS(name, version)(word body, SEVEN_MORE) {                                                \
        const struct runtime *runtime = runtime_for(body);                                           \
        return run_region(runtime, runtime->name, (struct frame){CALLER}, body, b, c, d, e, f, g, h); \
    }
OPENMP_PARALLELS(WRAP_PARALLEL)
OPENMP_PARALLELS(ALSO_FOR_LLVM)

#define WRAP_WAIT(name, version, after)                        \
    EXPORT_AS(name, version)(word argument) {                  \
        const struct runtime *runtime = CALLERS_RUNTIME;       \
        if (runtime->has_ompt) return runtime->name(argument); \
        bool was = set_working(false);                         \
        word result = runtime->name(argument);                 \
        after;                                                 \
        return result;                                         \
    }
#define WRAP_BARRIER(name, version) WRAP_WAIT(name, version, (void)was; pass_barrier())
#define WRAP_OTHER_WAIT(name, version) WRAP_WAIT(name, version, set_working(was))
OPENMP_BARRIERS(WRAP_BARRIER)
OPENMP_WAITS(WRAP_OTHER_WAIT)

/* The wait for an earlier iteration, which OMPT does not announce either. It has an argument for each loop of the nest. */
#define WRAP_DOACROSS(name, version)                                                                             \
    EXPORT_AS(name, version)(word a, SEVEN_MORE, word i, word j, word k, word l, word m, word n, word o, word p) { \
        const struct runtime *runtime = CALLERS_RUNTIME;                                                         \
        bool was = set_working(false);                                                                           \
        word result = runtime->name(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);                             \
        set_working(was);                                                                                        \
        return result;                                                                                           \
    }
OPENMP_DOACROSS(WRAP_DOACROSS)
OPENMP_DOACROSS(ALSO_FOR_LLVM)
OPENMP_LLVM_DOACROSS(WRAP_DOACROSS)

/* Most locks are free, and trying first saves reading the clock for those. */
#define WRAP_LOCK(kind)                                                               \
    EXPORT_AS(omp_set_##kind, "OMP_3.0")(word lock) {                                 \
        const struct runtime *runtime = CALLERS_RUNTIME;                              \
        if (runtime->has_ompt || !recording_calls) return runtime->omp_set_##kind(lock);    \
        if ((int)runtime->omp_test_##kind(lock)) return 0;                            \
        bool was = set_working(false);                                                \
        runtime->omp_set_##kind(lock);                                                \
        return set_working(was);                                                      \
    }
WRAP_LOCK(lock) WRAP_LOCK(lock_) WRAP_LOCK(nest_lock) WRAP_LOCK(nest_lock_)

/* A task may run while its thread waits in a barrier, and then counts as work. So the runtime is given a stand-in for
   the task's function. The runtime copies the task's data, so we cannot pass the real function along in it. Instead
   there are 256 stand-ins, each of which calls one entry of this table. */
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

/* Returns `body` itself if all stand-ins are taken. */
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
#define WRAP_TASK(name, version)                                                          \
    EXPORT_AS(name, version)(word body, SEVEN_MORE, word i, word j, word k) {             \
        const struct runtime *runtime = runtime_for(body);                                \
        if (runtime->has_ompt || !recording_calls) return runtime->name(body, b, c, d, e, f, g, h, i, j, k); \
        bool waits = runtime->name != runtime->GOMP_task, was = waits && set_working(false);   \
        word result = runtime->name(stand_in_for(body), b, c, d, e, f, g, h, i, j, k);    \
        if (waits) set_working(was);                                                      \
        return result;                                                                    \
    }
OPENMP_TASKS(WRAP_TASK)
