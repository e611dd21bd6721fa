#include "lifecycle/helpers.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "system/settings.h"

/* The program that one of these starts is the application. */
static const char wrappers[] = " sh ash bash csh dash fish ksh mksh tcsh zsh "
                               " chrt env flock hwloc-bind ionice nice nohup numactl prlimit setarch setsid stdbuf taskset "
                               " time timeout xargs gdb ltrace perf strace apptainer singularity pixi uv micromamba "
                               " mpiexec mpirun orterun prterun srun ";

/* One of these is the application only if the job is nothing else. */
static const char tools[] = " awk basename cat chmod cp cut date df dirname du echo expr false find grep head hostname id "
                            " ln ls mkdir mktemp mv nproc printf ps readlink realpath rm rmdir sed seq sleep stat tail tee "
                            " test touch tr true uname wc which ";

static bool is_listed(const char *list, const char *name) {
    size_t length = strlen(name);
    for (const char *at = list; length && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

bool is_a_helper(void) {
    const char *name = program_invocation_short_name, *file = (const char *)getauxval(AT_EXECFN) ?: "";
    /* Our own commands are scripts, so only the file tells them. */
    if (starts_with(strrchr(file, '/') ?: "", "/onlinetrace")) return true;
    return is_listed(wrappers, name) || (settings.launched != getpid() && is_listed(tools, name));
}
