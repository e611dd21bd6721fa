#include "process/agent.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "system/clock.h"
#include "system/descriptor.h"
#include "system/kernel.h"
#include "system/settings.h"

static struct descriptor connection;

static bool open_socket(struct descriptor *link, int flags) {
    return keep_descriptor(link, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0), false);
}

/* Binds or connects to the name of the agent's socket, with two more parts. */
static bool use_name(long call, int link, const char *middle, const char *end) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path - 1;
    size_t length = snprintf(address.sun_path + 1, room, "%s%s%s", settings.socket, middle, end);
    return length < room && !syscall(call, link, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

static bool reach_agent(void) {
    int link = number_of(&connection);
    struct timeval patience = {.tv_sec = 2};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) &&
        use_name(SYS_connect, link, "", "") &&
        !getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid())
        return true;
    disconnect_agent();
    return false;
}

bool connect_agent(void) { return open_socket(&connection, 0) && reach_agent(); }

/* The agent keeps each ticket, so its name stays taken. */
static bool take_ticket(const struct descriptor *ticket, const char *program) {
    char prefix[16];
    for (int number = 0, link = number_of(ticket); number < TICKETS; number++) {
        snprintf(prefix, sizeof prefix, "/%d/", number);
        if (use_name(SYS_bind, link, prefix, program)) return true;
    }
    return false;
}

/* Only one socket can have a name, and loses it when its last descriptor goes. So no process need wait for the agent,
   which may still be starting, to learn whether it may begin. */
bool connect_provisionally(const char *program) {
    struct descriptor ticket = {0};
    bool may_begin = open_socket(&connection, SOCK_NONBLOCK) && use_name(SYS_bind, number_of(&connection), "/provisional", "") &&
                     open_socket(&ticket, 0) && take_ticket(&ticket, program) && reach_agent() &&
                     tell_agent("T", number_of(&ticket));
    close_descriptor(&ticket);
    if (!may_begin) disconnect_agent();
    return may_begin;
}

bool tell_agent(const char *message, int descriptor) {
    KEEP_ERRNO;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)message, strlen(message)}, .msg_iovlen = 1};
    if (descriptor >= 0) {
        packet.msg_control = &control;
        packet.msg_controllen = sizeof control;
    }
    return syscall(SYS_sendmsg, number_of(&connection), &packet, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void await_agent(int seconds) {
    KEEP_ERRNO;
    int64_t deadline = nanoseconds(CLOCK_MONOTONIC) / 1000000 + seconds * 1000, left;
    struct pollfd agent = {.events = POLLIN};
    while ((agent.fd = number_of(&connection)) >= 0 && (left = deadline - nanoseconds(CLOCK_MONOTONIC) / 1000000) > 0)
        if (kernel_poll(&agent, left) >= 0 || errno != EINTR) break;
}

void disconnect_agent(void) { close_descriptor(&connection); }
