/* Tells the user at exit why a program that seems to use MPI or PyTorch was never recorded. */
#include "lifecycle/lifecycle.h"
#include "process/agent.h"
#include "process/memory.h"
#include "process/state.h"
#include "system/objects.h"
#include "torch/torch_symbols.h"

static bool mpi_was_initialised(void) {
    int (*ask)(int *) = next_symbol("PMPI_Initialized"), answer = false;
    return ask && !ask(&answer) && answer;
}

static void explain(const char *reason, const char *detail) {
    withdraw_provisional();
    if (connect_agent()) run_untraced(reason, detail);
}

__attribute__((destructor)) static void explain_missed_start(void) {
    if (called_init || !may_start()) return;
    if (used_sessions) {
        explain("it never calls MPI_Init", "it uses only MPI sessions");
    } else if (lacks_torch_symbols()) {
        if (recording) note(NOTE_UNKNOWN_TORCH);
        else explain("its PyTorch is not one that the recorder knows", "it knows 2.13 and 2.14, on x86-64");
    } else if (mpi_was_initialised()) {
        explain("it started MPI past the recorder, as with dlsym on the library's handle, or RTLD_DEEPBIND",
                "to be traced, open the library with RTLD_GLOBAL alone, and find its functions with RTLD_DEFAULT");
    }
}
