/* MPI-IO. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "io/files.h"
#include "mpi/behaviours.h"
#include "mpi/payload.h"

/* Any that are open beyond these count as other files. */
static struct mpi_file {
    word handle;
    struct open_file file;
} mpi_files[256];

static struct mpi_file *find_file(word handle) {
    for (struct mpi_file *known = mpi_files; known < mpi_files + LENGTH(mpi_files); known++)
        if (known->handle == handle) return known;
    return NULL;
}

/* ROMIO takes what precedes a colon, as in "ufs:out", for a kind of file system. Open MPI's own I/O does not, and
   newer ROMIOs do only for the kinds that they know. So the name is whole if there is such a file. */
static const char *without_prefix(const char *name) {
    KEEP_ERRNO;
    const char *end = name ? strpbrk(name, ":/") : NULL;
    return end && *end == ':' && syscall(SYS_faccessat, AT_FDCWD, name, F_OK) ? end + 1 : name;
}

static struct open_file named(const char *name) {
    KEEP_ERRNO;
    size_t size = PATH_MAX + strlen(name) + 1;
    char *path = private_memory(size);
    bool is_known = path && (*name == '/' || syscall(SYS_getcwd, path, PATH_MAX) > 0);
    if (is_known) {
        while (starts_with(name, "./")) name += 1 + strspn(name + 1, "/");
        if (strlen(path) > 1) strcat(path, "/");
        strcat(path, name);
    }
    struct open_file file = open_file(is_known ? path : NULL, true);
    if (path) munmap(path, size);
    return file;
}

static void count(struct call *call, struct open_file *file, int access, int64_t bytes) {
    if (!paused && file->state != NO_FILE) count_access(file, access, call->start, call->end, bytes);
}

static int conclude_access(struct call *call, int result, word handle, int access, int64_t bytes) {
    if (!result) {
        report_transfer(call, OP_IO, NO_ENVELOPE, bytes, access == ACCESS_WRITE ? OUT : IN);
        hold();
        struct mpi_file *known = find_file(handle);
        count(call, known ? &known->file : &(struct open_file){0}, access, bytes);
        if (known && access == ACCESS_CLOSE) known->handle = 0;
        release();
    }
    return leave(call, result);
}

int on_file(struct call *call, word handle, int access) {
    int result = run(call, NO_ENVELOPE);
    return conclude_access(call, result, handle, access, result ? 0 : payload(call, NULL));
}

/* At the end of the file, a read gets less than it asks for. */
int on_read(struct call *call, word handle, word *status) {
    status_room room = {0};
    const int *filled = want_status(status, room);
    int result = run(call, NO_ENVELOPE);
    int64_t asked = result ? 0 : payload(call, NULL), got = asked ? status_bytes(filled) : 0;
    return conclude_access(call, result, handle, ACCESS_READ, got >= 0 && got < asked ? got : asked);
}

int on_path(struct call *call, word path, word opened) {
    /* A file is there before it is deleted, and after it is opened. */
    const char *deleted = opened ? NULL : without_prefix((const char *)path);
    int result = run(call, NO_ENVELOPE);
    if (result) return leave(call, result);
    report_transfer(call, OP_IO, NO_ENVELOPE, 0, IN);
    struct open_file file = named(deleted ?: without_prefix((const char *)path));
    count(call, &file, opened ? ACCESS_OPEN : ACCESS_OTHER, 0);
    hold();
    struct mpi_file *free = opened ? find_file(0) : NULL;
    if (free) *free = (struct mpi_file){*(const word *)opened, file};
    release();
    return leave(call, result);
}

int on_close(struct call *call, word closed) { return on_file(call, closed ? *(const word *)closed : 0, ACCESS_CLOSE); }
