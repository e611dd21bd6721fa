/* Small questions to the kernel. They use /proc, since many clusters' kernels are older than pidfd. */
#include "run.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

size_t read_text(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0) close(fd);
    if (length < 0) length = 0;
    text[length] = '\0';
    return (size_t)length;
}

size_t read_proc(pid_t pid, const char *name, char *text, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return read_text(path, text, size);
}

pid_t parent_of(pid_t pid) {
    char stat[256], state;
    int parent;
    read_proc(pid, "stat", stat, sizeof stat);
    const char *fields = strrchr(stat, ')');
    if (!fields || sscanf(fields, ") %c %d", &state, &parent) != 2 || state == 'Z' || state == 'X') return -1;
    return parent;
}

void close_from(int first) {
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files) return;
    for (struct dirent *entry; (entry = readdir(open_files));) {
        int fd = atoi(entry->d_name);
        if (fd >= first && fd != dirfd(open_files)) close(fd);
    }
    closedir(open_files);
}

/* A pipe without a reader, or a file at its size limit, must not end the process that becomes the application. */
void print(int stream, const char *text) {
    sighandler_t on_pipe = signal(SIGPIPE, SIG_IGN), on_size = signal(SIGXFSZ, SIG_IGN);
    dprintf(stream, "%s", text);
    signal(SIGPIPE, on_pipe);
    signal(SIGXFSZ, on_size);
}

void say(const char *format, ...) {
    char text[1024], line[sizeof text + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ') *c = '?';
    snprintf(line, sizeof line, "onlinetrace: %s\n", text);
    print(STDERR_FILENO, line);
}

bool can_speak(void) {
    struct pollfd stream = {STDERR_FILENO, POLLOUT, 0};
    return poll(&stream, 1, 200) == 1;
}
