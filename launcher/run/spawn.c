/* Start the agent, free of what the job set up for the application. */
#include "run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* LD_LIBRARY_PATH stays, because a Python from a module may need it. OpenMP's settings would bind us to a
 * rank's core. */
static const char *const DROPPED[] = {"PYTHON", "LD_PRELOAD=", "LD_AUDIT=", "ONLINETRACE_RECORDER=", "OMP_",
                                      "GOMP_",  "KMP_"};
/* One thread each; and a file in the job's folder must not stand in for a module of the same name. */
static const char *const SET_TO_ONE[] = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS",
                                         "PYTHONSAFEPATH"};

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
    for (size_t i = 0; i < COUNT(SET_TO_ONE); i++) setenv(SET_TO_ONE[i], "1", 1);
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
    execl(program, program, (char *)NULL);
    say("cannot run %s: %s", program, strerror(errno));
    _exit(127);
}
