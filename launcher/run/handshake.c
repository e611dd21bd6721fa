/* Reach the host's agent, starting it if we are the first, and get its answer unless that is certain. */
#include "run.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE 20 /* seconds: Python can be slow to start from a shared file system */
#define MOST_HANG_UPS 3

static const char *const SHARED_VARIABLES[] = {"PATH", "LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS",
                                               "OPENCL_LAYERS", "CUDA_INJECTION64_PATH", "NCCL_PROFILER_PLUGIN"};

static char request[MESSAGE_BYTES], reply[MESSAGE_BYTES + 1];
static size_t request_length;

static bool append(const char *field) {
    size_t length = strlen(field ? field : "") + 1;
    if (length > sizeof request - request_length) return false;
    memcpy(request + request_length, field ? field : "", length);
    request_length += length;
    return true;
}

/* Our options come first, so a very long command line can lose its tail here. The application gets it all. */
static bool write_request(const struct place *place, char **argv, double waits_since) {
    char *folder = getcwd(NULL, 0), kind[32];
    snprintf(kind, sizeof kind, "L%.0f", 1e9 * waits_since);
    request_length = 0;
    bool fits = append(kind) && append(place->key) && append(place->rank) && append(place->size) &&
                append(place->local_size) && append(folder);
    free(folder);
    for (size_t i = 0; i < COUNT(SHARED_VARIABLES); i++) fits = fits && append(getenv(SHARED_VARIABLES[i]));
    for (argv++; fits && *argv && append(*argv);) argv++;
    return fits;
}

static void read_reply(size_t length, struct answer *answer) {
    memset(reply + length, 0, sizeof reply - length);
    char *text;
    answer->verdict = reply[0];
    answer->number = (int)strtol(reply + 1, &text, 10);
    answer->text = text + (text < reply + length);
    answer->settings = (char *)answer->text + strlen(answer->text) + 1;
    answer->end = reply + length;
}

/* The process that listens, or -1 if it is another user's. */
static pid_t listener_of(int link) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid : -1;
}

struct name {
    struct sockaddr_un address;
    socklen_t size;
};
#define ADDRESS(name) (const struct sockaddr *)&(name)->address, (name)->size

static struct name abstract_name(const struct place *place, const char *ending) {
    struct name name = {.address.sun_family = AF_UNIX};
    char *text = name.address.sun_path + 1;
    int length = snprintf(text, sizeof name.address.sun_path - 1, "onlinetrace-%u-%s%s", geteuid(), place->key, ending);
    name.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return name;
}

/* An agent holds this name until it can answer. One that does not may be the last program's, and on its way out. */
static bool is_agent_starting(const struct name *starting) {
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_held = !connect(probe, ADDRESS(starting));
    close(probe);
    return is_held;
}

/* Only one process can bind a name, and an abstract name goes when its holder does. */
static const char *start_agent_if_first(const struct place *place, const struct name *name, const struct name *starting,
                                        bool *started) {
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0) return strerror(errno);
    const char *failure = NULL;
    if (bind(listener, ADDRESS(name))) {
        if (errno != EADDRINUSE) failure = strerror(errno);
    } else if ((failure = find_shortage(place))) {
        if (atoi(place->local_rank) > 0) failure = ""; /* each of the host's ranks comes here in turn */
    } else {
        int sign = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        (void)bind(sign, ADDRESS(starting)); /* without it, the ranks wait for their answers */
        failure = sign < 0 ? strerror(errno) : start_supervisor(listener, sign);
        close(sign);
        *started = true;
    }
    close(listener);
    return failure;
}

const char *handshake(const struct place *place, char **argv, struct answer *answer, int *link) {
    double began = seconds_now();
    if (!write_request(place, argv, began)) return "the search paths in the environment are too long";
    struct name name = abstract_name(place, ""), starting = abstract_name(place, "/starting");
    int own_words = count_own_words(argv);

    bool started = false;
    int hang_ups = 0;
    useconds_t pause = 500;
    for (double deadline = began + PATIENCE; seconds_now() < deadline; usleep(pause += pause < 10000 ? pause : 0)) {
        const char *failure = started ? NULL : start_agent_if_first(place, &name, &starting, &started);
        if (failure) return failure;
        struct pollfd agent = {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN, 0};
        if (agent.fd < 0) return strerror(errno);
        bool gone = started;
        if (connect(agent.fd, ADDRESS(&name)) == 0) {
            pid_t supervisor = listener_of(agent.fd);
            if (supervisor < 0) return close(agent.fd), "another user holds this job's socket";
            ssize_t received = 0;
            if (own_words && is_agent_starting(&starting))
                received = (ssize_t)write_default_answer(reply, MESSAGE_BYTES, own_words, place, name.address.sun_path + 1, supervisor);
            write_request(place, argv, received ? 0 : began);
            send(agent.fd, request, request_length, MSG_NOSIGNAL);
            while (!received && poll(&agent, 1, 100) <= 0 && seconds_now() < deadline) continue;
            if (!received) received = recv(agent.fd, reply, MESSAGE_BYTES, 0);
            if (received > 0 && reply[0] != 'R') {
                read_reply((size_t)received, answer);
                *link = agent.fd;
                return NULL;
            }
            /* An agent that served the last program of this job step may be on its way out. */
            gone = received <= 0 && agent.revents && (started || ++hang_ups == MOST_HANG_UPS);
        } else if (errno == EAGAIN) {
            gone = false;
        }
        close(agent.fd);
        if (gone) return "the agent ended before it answered";
    }
    return "the agent did not answer in time";
}
