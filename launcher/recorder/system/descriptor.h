/* A descriptor that the recorder keeps among the application's. The application may close it, and open
   something of its own under the same number, so the number is never used without asking whose it is. */
#pragma once

#include "system/base.h"

/* All zeros is none. */
struct descriptor {
    int number;
    bool is_counter;
    uint64_t identity[2];
};

/* Takes over what a system call has returned. False, with errno set, if that failed or there is no room. */
bool keep_descriptor(struct descriptor *, int opened, bool is_counter);

/* The number, or -1 if it is not ours. System calls refuse that. */
int number_of(const struct descriptor *);

void close_descriptor(struct descriptor *);
