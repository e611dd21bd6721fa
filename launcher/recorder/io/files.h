/* The time and bytes of each file, whichever interface reaches it. */
#pragma once

#include "process/labels.h"

enum { UNSEEN, NO_FILE, UNWRITTEN, WRITTEN };

/* A file while it is open. */
struct open_file {
    uint16_t label, state;
};

/* `path` is absolute, and may be changed. A file without one is among the other files. */
struct open_file open_file(char *path, bool writable);

void count_access(struct open_file *, int access, int64_t start, int64_t end, int64_t bytes);
