/* Starts each MPI program again under onlinetrace-run, before its main(). task-prolog.sh preloads it.
 *
 *     cc -shared -fPIC -O2 -o always-on.so always-on.c
 *
 * Any other process only looks at its environment. Whatever fails here, the program goes on untraced.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STARTED "ONLINETRACE_SITE_STARTED" /* so that a program which is left untraced does not come round again */

extern int PMPI_Init(void) __attribute__((weak)); /* null unless the program is linked with an MPI */

/* AddressSanitizer would abort a program that has any preload. It asks for its options here. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* Slurm's count comes last, because mpirun inherits it. */
static bool is_one_of_several_ranks(void) {
    static const char *const SIZES[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++)
        if (getenv(SIZES[i])) return atoi(getenv(SIZES[i])) > 1;
    return false;
}

static bool is_this_program(const char *path) {
    struct stat named, own;
    return !stat(path, &named) && !stat("/proc/self/exe", &own) && named.st_dev == own.st_dev &&
           named.st_ino == own.st_ino;
}

/* Whether execvp would find this program by that name. A parent can give it any. */
static bool leads_here(const char *name) {
    if (strchr(name, '/')) return is_this_program(name);
    for (const char *folder = getenv("PATH"); folder;) {
        const char *end = strchrnul(folder, ':');
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "", name);
        if (!access(path, X_OK)) return is_this_program(path);
        folder = *end ? end + 1 : NULL;
    }
    return false;
}

/* Only as the program starts: glibc then passes main's arguments. */
__attribute__((constructor)) static void start_again(int argc, char **argv) {
    char *run = getenv("ONLINETRACE_SITE_RUN"), *config = getenv("ONLINETRACE_SITE_CONFIG");
    char *output = getenv("ONLINETRACE_SITE_OUTPUT");
    if (!PMPI_Init || !run || !config || !output || getenv(STARTED) || getenv("ONLINETRACE_RECORDER")) return;
    if (argc < 1 || !is_one_of_several_ranks() || !leads_here(argv[0])) return;

    char *ours[] = {run, "--on-error", "continue", "--config", config, "--output", output, "--"};
    char **command = calloc(sizeof ours / sizeof *ours + (size_t)argc + 1, sizeof *command);
    if (command && !setenv(STARTED, "1", 1)) {
        memcpy(mempcpy(command, ours, sizeof ours), argv, (size_t)argc * sizeof *argv);
        execv(run, command);
    }
    free(command);
}
