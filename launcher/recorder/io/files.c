#include "io/files.h"

#include "core/writer.h"

/* The share of the table of labels up to which a file gets one under its own name. Written files matter more, and so
   get more room. Beyond that, files are counted by the pattern of their names. */
#define ROOM_FOR_READ 0.5
#define ROOM_FOR_WRITTEN 0.75

static bool is_file(const char *path) {
    if (starts_with(path, "/dev/")) return starts_with(path, "/dev/shm/");
    return *path == '/' && !starts_with(path, "/proc/") && !starts_with(path, "/sys/") && !starts_with(path, "/memfd:");
}

static bool is_python_module(const char *path) {
    const char *suffix = strrchr(path, '.');
    return strstr(path, "/__pycache__/") || (suffix && !strcmp(suffix, ".py"));
}

/* Each run of digits becomes a star, so that a series of files shares one label. */
static char *as_pattern(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++)
        if (*from < '0' || *from > '9') *to++ = *from;
        else if (to[-1] != '*') *to++ = '*';
    *to = '\0';
    return path;
}

/* A path that is too long for a label loses its middle, since its end tells it from its neighbours. */
static void shorten(char *path) {
    size_t length = strlen(path), kept = (LONGEST_LABEL - strlen("...")) / 2;
    if (length <= LONGEST_LABEL) return;
    memcpy(path + kept, "...", strlen("..."));
    memmove(path + kept + strlen("..."), path + length - kept, kept + 1);
}

COLD struct open_file open_file(char *path, bool writable) {
    if (!path) return (struct open_file){0, UNWRITTEN};
    if (!is_file(path)) return (struct open_file){.state = NO_FILE};
    shorten(path);
    struct label *label = is_python_module(path)
                              ? find_label(LABELLED_IO, "(Python modules)", "", 0)
                              : try_label(LABELLED_IO, path, "", 0, writable ? ROOM_FOR_WRITTEN : ROOM_FOR_READ);
    label = label ?: try_label(LABELLED_IO, as_pattern(path), "", 0, writable ? 1 : ROOM_FOR_WRITTEN);
    return (struct open_file){label ? label - other_label(LABELLED_IO) : 0, UNWRITTEN};
}

void count_access(struct open_file *file, int access, int64_t start, int64_t end, int64_t bytes) {
    static int64_t written_after[MAX_LABELS]; /* for each file, the start of the burst that last wrote to it */
    struct label *label = other_label(LABELLED_IO) + file->label;
    if (unlikely(end < start)) end = start;
    ADD(label->ticks, end - start);
    if (access <= ACCESS_OPEN) ADD(label->accesses[access], 1);
    if (access == ACCESS_READ) ADD(label->bytes_read, bytes);
    if (access == ACCESS_WRITE) {
        ADD(label->bytes_written, bytes);
        if (unlikely(file->state == UNWRITTEN)) {
            file->state = WRITTEN;
            ADD(label->opens, 1);
        }
    }
    if (!is_main_thread) return;
    struct writer *writer = this_thread.writers[0];
    if (access == ACCESS_WRITE && written_after[file->label] != writer->last_end) {
        written_after[file->label] = writer->last_end;
        label->count++;
    }
    add_range(LABELLED_IO, label, (struct range){.start = start, .end = end, .bytes = bytes, .access = access});
    if (inside_mpi()) return;
    if (writer->io_from != writer->last_end) writer->io_ticks = 0;
    writer->io_from = writer->last_end;
    writer->io_ticks += end - start;
}
