#include "lifecycle/alone.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "lifecycle/helpers.h"
#include "lifecycle/lifecycle.h"
#include "mpi/behaviours.h"
#include "system/objects.h"
#include "system/settings.h"

/* True once, in the first thread. */
static bool is_first_try(bool *tried) {
    if (*tried || syscall(SYS_gettid) != getpid()) return false;
    return *tried = true;
}

COLD void start_alone(struct frame caller) {
    static bool tried;
    if (is_first_try(&tried) && !next_symbol("MPI_Init") && is_wanted() && settings.size == 1)
        start_without_mpi(caller, 0, 0);
}

COLD void start_with_device(void) {
    static bool tried;
    if (is_first_try(&tried) && !next_symbol("MPI_Init")) start_without_mpi((struct frame){0}, 0, 0);
}

COLD void start_training(int rank, int size) {
    static bool tried;
    is_training = true;
    if (is_first_try(&tried)) start_without_mpi((struct frame){0}, rank, size);
}

static int do_nothing(void) { return 0; }

void record_alone(int function, struct frame caller) {
    struct call call = {ARGUMENTS(0, 0), &(struct function){.classic = function}, &(void *){do_nothing}, .frame = caller};
    if (enter(&call)) on_plain(&call);
}

/* An OpenMP program's serial start is part of its run. Of a program with neither OpenMP nor MPI, nothing is known yet. */
__attribute__((constructor)) static void at_start(void) {
    KEEP_ERRNO;
    if (next_symbol("GOMP_barrier")) start_alone((struct frame){0});
    else if (!next_symbol("MPI_Init") && is_wanted() && settings.size == 1 && settings.launched && !is_a_helper())
        start_provisionally();
}
