/* The memory that this rank shares with its agent. records.py has the layout, and who may write what. */
#pragma once

#include "system/descriptor.h"

enum { MOST_EDGES = 8192 }; /* of the first thread */

/* The ring of spans shares its memory with the tables of all threads after this many. So a rank that has spans can
   show only this many threads. */
enum { THREADS_BESIDE_SPANS = 20 };

extern struct header *header;

/* Creates the shared memory, with `file` as its descriptor. False, with errno set, if that fails.

   It may follow a provisional recording's, which the agent keeps as it is. The new memory then has the same address and
   a copy of its header, so that the names in there stay valid. Its rings are empty, and it has no thread yet. */
bool create_memory(struct descriptor *file, int rank, int size);

HOT void *entries(const struct table *table) { return (char *)header + table->at; }

/* Gives back the pages of the first thread's rings, which are most of it. */
void release_rings(void);

/* Tells the agent of something that could not be recorded. `what` is a NOTE_ flag, and becomes a warning. */
void note(unsigned what);

/* Zeroed memory of our own, outside the application's heap; NULL if there is none. */
void *private_memory(size_t bytes);

/* New memory that `file` can hand to the agent. NULL, with errno set, if there is none. */
void *map_shared(struct descriptor *file, int64_t bytes);
