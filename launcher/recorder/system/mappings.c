#include "system/mappings.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "system/kernel.h"

bool reading_mappings;

struct lines {
    int file;
    char *next, *end;
};

/* NULL at the end. */
static char *next_line(struct lines *lines) {
    static char text[2 * PATH_MAX];
    char *line_end;
    while (lines->next == lines->end || !(line_end = memchr(lines->next, '\n', lines->end - lines->next))) {
        size_t kept = lines->end - lines->next;
        if (kept) memmove(text, lines->next, kept);
        long got = kernel_read(lines->file, text + kept, sizeof text - kept);
        if (got <= 0) return NULL;
        lines->next = text;
        lines->end = text + kept + got;
    }
    char *line = lines->next;
    *line_end = '\0';
    lines->next = line_end + 1;
    return line;
}

/* A line is: START-END PERMISSIONS OFFSET DEVICE INODE PATH */
bool find_mapping(word address, struct mapping *mapping) {
    KEEP_ERRNO;
    struct lines lines = {.file = kernel_open("/proc/self/maps")};
    *mapping = (struct mapping){0};
    if (lines.file < 0) return false;
    uint64_t previous_inode = 0;
    bool was_readable = false;
    for (char *at; mapping->end <= address && (at = next_line(&lines));) {
        word previous_end = mapping->end;
        mapping->start = strtoul(at, &at, 16);
        mapping->end = strtoul(at + 1, &at, 16);
        bool is_readable = at[1] == 'r';
        mapping->is_code = at[3] == 'x';
        if (!was_readable || mapping->start != previous_end)
            mapping->readable_from = mapping->start, mapping->end_below = previous_end;
        was_readable = is_readable;
        uint64_t offset = strtoul(at + strlen(" rwxp"), &at, 16), inode = strtoul(strchr(at + 1, ' '), &at, 10);
        mapping->path = strchr(at, '/') ?: "";
        if (inode != previous_inode) mapping->file_heads[0] = mapping->file_heads[1] = 0;
        previous_inode = inode;
        if (!inode || offset || !is_readable) continue;
        mapping->file_heads[0] = mapping->file_heads[0] ?: mapping->start;
        mapping->file_heads[1] = mapping->start;
    }
    kernel_close(lines.file);
    return mapping->start <= address && address < mapping->end;
}

/* A child has no copy of the thread that held the lock. */
static void free_lock(void) { unlock(&reading_mappings); }
__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, free_lock); }
