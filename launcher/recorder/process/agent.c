#include "process/agent.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "system/clock.h"
#include "system/descriptor.h"
#include "system/kernel.h"
#include "system/settings.h"

static struct descriptor connection;

bool connect_agent(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(settings.socket);
    memcpy(address.sun_path + 1, settings.socket, length);
    if (!keep_descriptor(&connection, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), false)) return false;
    int link = number_of(&connection);
    struct timeval patience = {.tv_sec = 2};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) &&
        !syscall(SYS_connect, link, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) &&
        !getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid())
        return true;
    disconnect_agent();
    return false;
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
