/* The memory that this rank shares with its agent. records.py has the layout, and who may write what. */
#pragma once

#include "system/descriptor.h"

enum { MOST_EDGES = 8192 }; /* of the first thread */

/* The ring of spans lies in the place of the further threads' tables, so a rank has one or the others. */
enum { THREADS_BESIDE_SPANS = 20 };

extern struct header *header;

/* Opens `file` as its memfd. False, with errno set, if that fails. */
bool create_memory(struct descriptor *file, int rank, int size);

HOT void *entries(const struct table *table) { return (char *)header + table->at; }

void note(unsigned what);

/* Zeroed memory of our own, outside the application's heap; NULL if there is none. */
void *private_memory(size_t bytes);
