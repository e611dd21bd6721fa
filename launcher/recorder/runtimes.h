/* Which OpenMP runtime a caller of GCC's interface would have reached without us. A process may hold several. */
#pragma once

#include "base.h"

#define GOMP_PARALLELS(X)                                                                                      \
    X(parallel) X(parallel_loop_static) X(parallel_loop_dynamic) X(parallel_loop_guided) X(parallel_loop_runtime) \
    X(parallel_loop_nonmonotonic_dynamic) X(parallel_loop_nonmonotonic_guided) X(parallel_loop_nonmonotonic_runtime) \
    X(parallel_loop_maybe_nonmonotonic_runtime) X(parallel_sections) X(parallel_reductions)
#define GOMP_BARRIERS(X) X(barrier) X(barrier_cancel) X(loop_end) X(loop_end_cancel) X(sections_end) X(sections_end_cancel)
#define GOMP_WAITS(X)                                                                                          \
    X(critical_start) X(critical_name_start) X(ordered_start) X(taskwait) X(taskwait_depend) X(taskgroup_end)  \
    X(single_copy_start) X(single_copy_end)
#define GOMP_TASKS(X) X(task) X(taskloop) X(taskloop_ull)
#define GOMP_FUNCTIONS(X) GOMP_PARALLELS(X) GOMP_BARRIERS(X) GOMP_WAITS(X) GOMP_TASKS(X)

#define GOMP_MEMBER(name) word (*name)(word, ...);
struct runtime {
    word base;
    bool has_ompt; /* LLVM's or Intel's, which tells of its threads itself */
    int (*thread_number)(void), (*team_size)(void);
    GOMP_FUNCTIONS(GOMP_MEMBER)
};

/* Of the code at this address. NULL if that code calls none, as where it has only been returned to. */
const struct runtime *runtime_of(word code);

/* The first that was loaded. A function that it lacks, or that there is no runtime for, does nothing. */
const struct runtime *any_runtime(void);
