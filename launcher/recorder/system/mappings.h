/* The kernel's list of this process's memory. Unlike the loader's, it has no lock that the application can hold. */
#pragma once

#include "system/base.h"

struct mapping {
    word start, end;
    /* `readable_from`: the start of the unbroken run of readable mappings that this one is part of.
       `end_below`: the end of the last mapping before that run. */
    word readable_from, end_below;
    /* Where its file's ELF header may be: the first and the last of the mappings just below that have offset 0 in the
       same file. Both are 0 if there is none. */
    word file_heads[2];
    bool is_code;
    const char *path; /* absolute, whichever folder the program has moved to; empty if there is no file */
};

/* The lock for `find_mapping`. The path is good while it is held. */
extern bool reading_mappings;

/* False if the address is not mapped, or the list cannot be opened. */
bool find_mapping(word address, struct mapping *mapping);
