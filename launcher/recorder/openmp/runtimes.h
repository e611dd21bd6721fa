/* Which OpenMP runtime a caller would have reached without us. A process may hold several. */
#pragma once

#include "code/code_files.h"

/* The functions that we stand in for, each with its version in GCC's runtime. */
#define OPENMP_PARALLELS(X)                                                                                  \
    X(GOMP_parallel, "GOMP_4.0") X(GOMP_parallel_sections, "GOMP_4.0") X(GOMP_parallel_reductions, "GOMP_5.0") \
    X(GOMP_parallel_loop_static, "GOMP_4.0") X(GOMP_parallel_loop_dynamic, "GOMP_4.0")                        \
    X(GOMP_parallel_loop_guided, "GOMP_4.0") X(GOMP_parallel_loop_runtime, "GOMP_4.0")                        \
    X(GOMP_parallel_loop_nonmonotonic_dynamic, "GOMP_4.5") X(GOMP_parallel_loop_nonmonotonic_guided, "GOMP_4.5") \
    X(GOMP_parallel_loop_nonmonotonic_runtime, "GOMP_5.0") X(GOMP_parallel_loop_maybe_nonmonotonic_runtime, "GOMP_5.0")
#define OPENMP_BARRIERS(X)                                                                                   \
    X(GOMP_barrier, "GOMP_1.0") X(GOMP_loop_end, "GOMP_1.0") X(GOMP_sections_end, "GOMP_1.0")                 \
    X(GOMP_barrier_cancel, "GOMP_4.0") X(GOMP_loop_end_cancel, "GOMP_4.0") X(GOMP_sections_end_cancel, "GOMP_4.0")
#define OPENMP_WAITS(X)                                                                                      \
    X(GOMP_critical_start, "GOMP_1.0") X(GOMP_critical_name_start, "GOMP_1.0") X(GOMP_ordered_start, "GOMP_1.0") \
    X(GOMP_single_copy_start, "GOMP_1.0") X(GOMP_single_copy_end, "GOMP_1.0")                                 \
    X(GOMP_taskwait, "GOMP_2.0") X(GOMP_taskgroup_end, "GOMP_4.0") X(GOMP_taskwait_depend, "GOMP_5.0")
#define OPENMP_DOACROSS(X) X(GOMP_doacross_wait, "GOMP_4.5") X(GOMP_doacross_ull_wait, "GOMP_4.5")
#define OPENMP_LLVM_DOACROSS(X) X(__kmpc_doacross_wait, "VERSION")
#define OPENMP_TASKS(X) X(GOMP_task, "GOMP_2.0") X(GOMP_taskloop, "GOMP_4.5") X(GOMP_taskloop_ull, "GOMP_4.5")
#define OPENMP_LOCKS(X) X(omp_set_lock, "OMP_3.0") X(omp_set_lock_, "OMP_3.0") X(omp_set_nest_lock, "OMP_3.0") X(omp_set_nest_lock_, "OMP_3.0")
#define OPENMP_WRAPPED(X) OPENMP_PARALLELS(X) OPENMP_BARRIERS(X) OPENMP_WAITS(X) OPENMP_DOACROSS(X) \
    OPENMP_LLVM_DOACROSS(X) OPENMP_TASKS(X) OPENMP_LOCKS(X)

/* Those that we only call. */
#define OPENMP_CALLED(X)                                                                                     \
    X(omp_get_thread_num, ) X(omp_get_num_threads, )                                                          \
    X(omp_test_lock, ) X(omp_test_lock_, ) X(omp_test_nest_lock, ) X(omp_test_nest_lock_, )

#define OPENMP_MEMBER(name, version) word (*name)(word, ...);
struct runtime {
    struct origin origin;
    bool has_ompt; /* LLVM's or Intel's, which tells of its threads itself */
    OPENMP_WRAPPED(OPENMP_MEMBER) OPENMP_CALLED(OPENMP_MEMBER)
};

/* Of the code at this address. NULL if that code calls none, as where it has only been returned to. */
const struct runtime *runtime_of(word code);

/* The first that was loaded. A function that it lacks, or that there is no runtime for, does nothing. */
const struct runtime *any_runtime(void);

/* Called before each dlopen, where it is safe to ask the loader. Elsewhere a worker would wait for the loader's lock,
   which a library's constructor holds while it waits for its workers. */
void note_global_runtime(bool opens_globally);
