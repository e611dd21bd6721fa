/* Start the agent, free of what the job set up for the application. */
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* LD_LIBRARY_PATH stays, because a Python from a module may need it. OpenMP's settings would bind us to a
 * rank's core. */
static const char *const DROPPED[] = {"PYTHON", "LD_PRELOAD=", "LD_AUDIT=", "ONLINETRACE_RECORDER=", "OMP_",
                                      "GOMP_",  "KMP_"};
static char *const SETTINGS[] = {
    /* No pools of threads. */
    "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1", "ARROW_IO_THREADS=1",
    "JE_ARROW_MALLOC_CONF=background_thread:false",
    /* Other allocators, and an arena for each thread, reserve address space that is never used. */
    "ARROW_DEFAULT_MEMORY_POOL=system", "MALLOC_ARENA_MAX=1",
    /* Memory that is given back must be faulted in again, which can cost more than the work that is done in it. */
    "MALLOC_MMAP_THRESHOLD_=16000000", "MALLOC_TRIM_THRESHOLD_=32000000",
    /* A file in the job's folder must not stand in for a module of the same name. */
    "PYTHONSAFEPATH=1",
    /* Whatever the job's locale. */
    "PYTHONUTF8=1",
};

static bool is_dropped(const char *setting) {
    for (size_t i = 0; i < COUNT(DROPPED); i++)
        if (!strncmp(setting, DROPPED[i], strlen(DROPPED[i]))) return true;
    return false;
}

static void clean_environment(void) {
    char **kept = environ;
    for (char **setting = environ; *setting; setting++)
        if (!is_dropped(*setting)) *kept++ = *setting;
    *kept = NULL;
    for (size_t i = 0; i < COUNT(SETTINGS); i++) putenv(SETTINGS[i]);
}

/* When memory runs out, the kernel then ends our processes before the application. */
static void be_first_to_go(void) {
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) print(score, "1000");
}

pid_t spawn_agent(const char *program, int messages, int heartbeat) {
    pid_t agent = fork();
    if (agent != 0) return agent;
    setpgid(0, 0);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(messages, STDERR_FILENO);
    dup2(heartbeat, HEARTBEAT_FD);
    close_from(HEARTBEAT_FD + 1);
    clean_environment();
    be_first_to_go();
    execl(program, program, (char *)NULL);
    say("cannot run %s: %s", program, strerror(errno));
    _exit(127);
}
