/* The kernel's list of this process's memory. Unlike the loader's, it has no lock that the application can hold. */
#pragma once

#include "system/base.h"

struct mapping {
    word start, end;
    /* Where the unbroken run of readable memory that it is part of begins, and where the mapping before that ends. */
    word readable_from, end_below;
    /* Where the beginning of its file is mapped, just before it: the first and the last such place, or 0. */
    word file_heads[2];
    const char *path; /* absolute, whichever folder the program has moved to; empty if there is no file */
};

/* The lock for `find_mapping`. The path is good while it is held. */
extern bool reading_mappings;

/* False if the address is not mapped, or the list cannot be opened. */
bool find_mapping(word address, struct mapping *found);
