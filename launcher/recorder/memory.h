/* The memory that this rank shares with its agent. records.py has the layout, and who may write what. */
#pragma once

#include "base.h"

extern struct header *header;

/* Returns the memfd, or -1 with errno set. */
int create_memory(int rank, int size);

HOT void *entries(const struct table *table) { return (char *)header + table->at; }

void note(unsigned what);

/* Zeroed memory of our own, outside the application's heap; NULL if there is none. */
void *private_memory(size_t bytes);
