/* Files, marks and parallel regions by name. Any thread may call these, also from a signal handler. */
#pragma once

#include "process/memory.h"

enum { LONGEST_LABEL = 1024 }; /* bytes; the rest is cut off */

/* Finds a label. A new one is added only while less than the share `most_full` of its table is used; otherwise NULL. */
struct label *try_label(int kind, const char *name, const char *file, int line, double most_full);

/* Empties a table. A label that was found before must not be used again. */
void forget_labels(int kind);

/* The first label of a table, which stands for all that there was no room for. */
HOT struct label *other_label(int kind) { return header->labels[kind].entries; }

HOT struct label *find_label(int kind, const char *name, const char *file, int line) {
    return try_label(kind, name, file, line, 1) ?: other_label(kind);
}

/* Each kind's ring has one thread that writes to it. */
void add_range(int kind, const struct label *, struct range);

#define ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_RELAXED)
