/* The supervisor: the one process of ours on a host that holds a rank's standard error.
 *
 * Launchers wait for whoever holds that, so mpirun returns only when the run folder is complete. For the
 * same reason the holder must never get stuck, so it is this loop and not Python. It passes on what the
 * agent and the front-end say, and clears them away if they fall silent after its rank has gone.
 */
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* In seconds, and all only once the rank has gone. docs/configuration.md states the bounds that follow. */
#define AGENT_SILENCE 10 /* an agent without a heartbeat is killed */
#define ORPHAN_LIFE 8    /* what outlives the agent is killed */
#define LONGEST_HOLD 20  /* the launcher is let go, whatever we are doing */

/* Schedulers send these to every process of a job. They are meant for the application. */
static const int IGNORED[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM,
                              SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

static void detach(int listener, int starting, int not_listening) {
    setsid();
    prctl(PR_SET_NAME, "onlinetrace-kpr");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (size_t i = 0; i < COUNT(IGNORED); i++) signal(IGNORED[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    raise_limits();

    cpu_set_t everywhere[8]; /* the kernel narrows this to the job's cpuset */
    memset(everywhere, 0xff, sizeof everywhere);
    sched_setaffinity(0, sizeof everywhere, everywhere);

    listen(listener, 4096); /* ranks learn who listens, and let its children read their stacks */
    close(not_listening);
    int handed_on[] = {listener, starting};
    for (size_t i = 0; i < COUNT(handed_on); i++) {
        int first_number = handed_on[i]; /* it may be that of a stream which the rank was started without */
        handed_on[i] = fcntl(first_number, F_DUPFD, HEARTBEAT_FD);
        close(first_number);
    }
    dup2(handed_on[0], LISTENER_FD);
    dup2(handed_on[1], STARTING_FD);
    close_from(STARTING_FD + 1);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    for (int fd = 0; fd >= 0 && fd < HEARTBEAT_FD;) fd = open("/dev/null", O_RDWR); /* fills the gaps */
}

static bool pass_on(int messages) {
    char text[PIPE_BUF];
    ssize_t length = read(messages, text, sizeof text);
    return length > 0 && can_speak() && write(STDERR_FILENO, text, (size_t)length) > 0;
}

static bool drain(int fd) {
    char ignored[1024];
    return read(fd, ignored, sizeof ignored) > 0;
}

/* Whatever the agent says is a sign of life. */
static bool hear(int heartbeat) {
    char message[PATH_MAX + 32];
    bool has_heard = false;
    for (ssize_t length; (length = read(heartbeat, message, sizeof message - 1)) > 0; has_heard = true) {
        message[length] = '\0';
        hear_of_memory(message);
    }
    return has_heard;
}

/* Returns whether any process of ours is left. */
static bool reap(pid_t agent, bool *agent_lives) {
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        bool lacked_memory = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && note_our_kill();
        if (child != agent) continue;
        *agent_lives = false;
        char host[256] = "";
        gethostname(host, sizeof host - 1);
        if (WIFSIGNALED(status) && !lacked_memory)
            say_if_heard("the agent on %s was ended by signal %d. Its ranks are no longer traced.", host, WTERMSIG(status));
    }
    return child == 0;
}

static void keep(const char *program, pid_t rank) {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    int messages[2], heartbeat[2], deaths = signalfd(-1, &children, SFD_NONBLOCK);
    if (deaths < 0 || pipe2(messages, O_NONBLOCK) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, heartbeat)) return;
    pid_t agent = spawn_agent(program, messages[1], heartbeat[1]);
    close(LISTENER_FD);
    close(STARTING_FD);

    struct pollfd watched[] = {{messages[0], POLLIN, 0}, {heartbeat[0], POLLIN, 0}, {deaths, POLLIN, 0}};
    bool agent_lives = true, rank_lives = true;
    double silent = 0, orphaned = 0, held = 0, last = seconds_now();
    for (;;) {
        bool has_processes = reap(agent, &agent_lives), has_heard = hear(heartbeat[0]), watches_memory = watch_memory();
        if (!has_processes && !watches_memory) break;
        poll(watched, COUNT(watched), watches_memory ? 50 : 1000);
        double now = seconds_now(), passed = now - last < 2 ? now - last : 2; /* a suspended job is not late */
        last = now;
        if (watched[0].revents) pass_on(messages[0]);
        if (watched[2].revents) drain(deaths);
        silent = has_heard || watched[1].revents ? 0 : silent + passed;
        rank_lives = rank_lives && parent_of(rank) >= 0;
        if (rank_lives) continue;
        if (agent_lives && silent > AGENT_SILENCE) kill(agent, SIGKILL);
        if (!agent_lives && (orphaned += passed) > ORPHAN_LIFE) {
            kill(-agent, SIGKILL);
            if (orphaned > ORPHAN_LIFE + 2) break;
        }
        if ((held += passed) > LONGEST_HOLD) dup2(STDOUT_FILENO, STDERR_FILENO);
    }
    while (pass_on(messages[0])) continue;
}

const char *start_supervisor(int listener, int starting) {
    static char program[PATH_MAX + 32], failure[sizeof program + 128];
    if (readlink("/proc/self/exe", program, PATH_MAX) <= 0) return "/proc is not mounted";
    strcpy(strrchr(program, '/'), "/onlinetrace-agent");
    if (access(program, X_OK)) {
        snprintf(failure, sizeof failure, "cannot run %s: %s", program, strerror(errno));
        return failure;
    }
    /* Forked twice, so that the application finds no child that it did not start. */
    pid_t rank = getpid(), middle = fork();
    if (middle < 0) return strerror(errno);
    if (middle == 0) {
        int detaching[2];
        if (pipe(detaching)) _exit(0);
        if (fork() == 0) {
            close(detaching[0]);
            detach(listener, starting, detaching[1]);
            keep(program, rank);
            _exit(0);
        }
        close(detaching[1]);
        drain(detaching[0]);
        _exit(0);
    }
    while (waitpid(middle, NULL, 0) < 0 && errno == EINTR) continue;
    return NULL;
}
