/* Reach the host's agent, starting it if we are the first, and get its answer. */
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
static bool write_request(const struct place *place, char **argv) {
    char *folder = getcwd(NULL, 0);
    bool fits = append("L") && append(place->key) && append(place->rank) && append(place->size) &&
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

static bool is_ours(int link) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* Only one process can bind a name, and an abstract name goes when its holder does. */
static const char *start_agent_if_first(const struct place *place, const struct sockaddr *address, socklen_t size,
                                        bool *started) {
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0) return strerror(errno);
    const char *failure = NULL;
    if (bind(listener, address, size)) {
        if (errno != EADDRINUSE) failure = strerror(errno);
    } else if ((failure = find_shortage(place))) {
        if (atoi(place->local_rank) > 0) failure = ""; /* each of the host's ranks comes here in turn */
    } else {
        failure = listen(listener, 4096) ? strerror(errno) : start_supervisor(listener);
        *started = true;
    }
    close(listener);
    return failure;
}

const char *handshake(const struct place *place, char **argv, struct answer *answer, int *link) {
    if (!write_request(place, argv)) return "the search paths in the environment are too long";
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "onlinetrace-%u-%s", geteuid(), place->key);
    const struct sockaddr *address = (const struct sockaddr *)&name;
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);

    bool started = false;
    int hang_ups = 0;
    for (double deadline = seconds_now() + PATIENCE; seconds_now() < deadline; usleep(10000)) {
        const char *failure = started ? NULL : start_agent_if_first(place, address, size, &started);
        if (failure) return failure;
        struct pollfd agent = {socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN, 0};
        if (agent.fd < 0) return strerror(errno);
        bool gone = started;
        if (connect(agent.fd, address, size) == 0) {
            if (!is_ours(agent.fd)) return close(agent.fd), "another user holds this job's socket";
            send(agent.fd, request, request_length, MSG_NOSIGNAL);
            while (poll(&agent, 1, 100) <= 0 && seconds_now() < deadline) continue;
            ssize_t received = recv(agent.fd, reply, MESSAGE_BYTES, 0);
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
