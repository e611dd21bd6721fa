#include "agent.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "clock.h"
#include "settings.h"

static int connection = -1;
static ino_t identity;

static ino_t inode(int descriptor) {
    struct stat about;
    return fstat(descriptor, &about) ? 0 : about.st_ino;
}

/* The application may have closed our descriptor, and opened something of its own under that number. */
static bool connected(void) { return connection >= 0 && inode(connection) == identity; }

bool connect_agent(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(settings.socket);
    memcpy(address.sun_path + 1, settings.socket, length);
    connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    identity = inode(connection);
    struct timeval patience = {.tv_sec = 2};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) &&
        !connect(connection, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length) &&
        !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid())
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
    return connected() && sendmsg(connection, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

void await_agent(int seconds) {
    KEEP_ERRNO;
    int64_t deadline = nanoseconds(CLOCK_MONOTONIC) / 1000000 + seconds * 1000, left;
    while (connected() && (left = deadline - nanoseconds(CLOCK_MONOTONIC) / 1000000) > 0)
        if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, left) >= 0 || errno != EINTR) break;
}

void disconnect_agent(void) {
    KEEP_ERRNO;
    if (connected()) close(connection);
    connection = -1;
}
