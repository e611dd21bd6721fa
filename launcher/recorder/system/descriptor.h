/* A descriptor that the recorder keeps among the application's. The application may close it, and open
   something of its own under the same number, so the number is never used without asking whose it is. */
#pragma once

#include "system/base.h"

/* All zeros means that none is open. */
struct descriptor {
    int number;
    bool is_counter;
    uint64_t identity[2];
};

/* Moves `opened`, which a system call has returned, to a high number and remembers what it is. False, with errno set,
   if that call had failed or no high number is free. */
bool keep_descriptor(struct descriptor *, int opened, bool is_counter);

/* The number, or -1 if the application has closed it. A system call that is given -1 fails harmlessly. */
int number_of(const struct descriptor *);

void close_descriptor(struct descriptor *);
