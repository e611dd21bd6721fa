#include "io/open_files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Asking the kernel takes longer than a small write, so it would more than double the time of a loop of those. Once a
   descriptor has been the same file MANY_USES times in a row, each answer is trusted for ANSWER_SECONDS. */
enum { MANY_USES = 100 };
#define ANSWER_SECONDS 20e-6

enum { NO_IDENTITY, NOT_STORED }; /* any other identity is a hash */
enum { SHORT_PATH = 256 };        /* bytes that a small stack can spare */

static struct known_descriptor {
    uint64_t identity;
    int64_t holds_until;
    int descriptor, uses;
    struct open_file file;
} known_descriptors[1 << 15];

HOT struct known_descriptor *place_of(int descriptor) {
    return &known_descriptors[(unsigned)descriptor % LENGTH(known_descriptors)];
}

/* None of these questions goes to a file server. `fstat` would: it flushes a file on NFS, and locks it on Lustre. */
static COLD uint64_t identity_of(int descriptor) {
    /* Without flags this does nothing, but it refuses pipes, sockets and character devices. */
    if (syscall(SYS_sync_file_range, descriptor, 0L, 0L, 0) && (errno == ESPIPE || errno == EBADF)) return NOT_STORED;
    struct {
        uint32_t size, type;
        uint64_t words[MAX_HANDLE_SZ / sizeof(uint64_t)];
    } handle = {.size = MAX_HANDLE_SZ};
    int mount;
    if (syscall(SYS_name_to_handle_at, descriptor, "", &handle, &mount, AT_EMPTY_PATH)) return NO_IDENTITY;
    uint64_t identity = mix(0, mount);
    for (size_t i = 0; i * sizeof *handle.words < handle.size; i++) identity = mix(identity, handle.words[i]);
    return identity;
}

/* False if the name does not fit, or is too long for the kernel. */
static bool read_name(int descriptor, char *path, size_t size) {
    static const char deleted[] = " (deleted)";
    char link[32] = "/proc/thread-self/fd/", *digit = link + strlen(link);
    for (int rest = descriptor; rest >= 10; rest /= 10) digit++;
    for (int rest = descriptor; *digit != '/'; rest /= 10) *digit-- = '0' + rest % 10;
    size_t length = syscall(SYS_readlinkat, AT_FDCWD, link, path, size);
    if (length >= size) return false;
    path[length] = '\0';
    if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted)) path[length - strlen(deleted)] = '\0';
    return true;
}

/* False in a child of vfork, whose files are not the rank's. */
static bool learn(struct known_descriptor *known, int descriptor, uint64_t identity, char *path) {
    known->uses = 0;
    if (getpid() != header->pid) return false;
    int flags = identity == NOT_STORED ? 0 : syscall(SYS_fcntl, descriptor, F_GETFL);
    bool is_folder = flags & O_DIRECTORY && (flags & O_TMPFILE) != O_TMPFILE;
    known->file = identity == NOT_STORED || is_folder ? (struct open_file){.state = NO_FILE}
                                                      : open_file(path, (flags & O_ACCMODE) != O_RDONLY);
    known->descriptor = descriptor;
    PUBLISH(known->identity, identity);
    return true;
}

HOT bool is_still(struct known_descriptor *known, int descriptor, uint64_t identity) {
    if (identity == NO_IDENTITY || OBSERVE(known->identity) != identity || known->descriptor != descriptor) return false;
    known->uses += known->uses < MANY_USES;
    return true;
}

/* On a file system that has no handles, such as a container's overlay, the name is the identity. */
static COLD bool look_up_name(struct known_descriptor *known, int descriptor, uint64_t identity, bool is_new) {
    char short_path[SHORT_PATH], *long_path = NULL, *path = short_path;
    if (!read_name(descriptor, path, sizeof short_path)) {
        path = long_path = private_memory(PATH_MAX);
        if (path && !read_name(descriptor, path, PATH_MAX)) path = NULL;
    }
    identity = identity ?: mix_text(mix(0, 0), path ?: "?");
    bool is_ours = (!is_new && is_still(known, descriptor, identity)) || learn(known, descriptor, identity, path);
    if (long_path) munmap(long_path, PATH_MAX);
    return is_ours;
}

static COLD struct open_file *ask_kernel(int descriptor, bool is_new) {
    KEEP_ERRNO;
    struct known_descriptor *known = place_of(descriptor);
    uint64_t identity = identity_of(descriptor);
    bool is_ours = (!is_new && is_still(known, descriptor, identity)) ||
                   (identity == NOT_STORED ? learn(known, descriptor, identity, NULL)
                                           : look_up_name(known, descriptor, identity, is_new));
    return is_ours && known->file.state != NO_FILE ? &known->file : NULL;
}

struct open_file *file_at(int descriptor, int64_t now) {
    struct known_descriptor *known = place_of(descriptor);
    if (known->uses >= MANY_USES && known->descriptor == descriptor && now < known->holds_until)
        return known->file.state != NO_FILE ? &known->file : NULL;
    known->holds_until = now + (int64_t)(ANSWER_SECONDS * header->ticks_per_second);
    return ask_kernel(descriptor, false);
}

struct open_file *opened_file_at(int descriptor) { return ask_kernel(descriptor, true); }

/* Some programs close every number that there could be, so the kernel is not asked about one that was never used. */
struct open_file *closing_file_at(int descriptor) {
    const struct known_descriptor *known = place_of(descriptor);
    return known->descriptor == descriptor && known->file.state > NO_FILE ? ask_kernel(descriptor, false) : NULL;
}

void doubt_descriptor(int descriptor) {
    struct known_descriptor *known = place_of(descriptor);
    if (known->uses) known->uses = 0;
}
