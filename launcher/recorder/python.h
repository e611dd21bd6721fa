/* Python lines for mpi4py's calls. A wrapper runs without the GIL, and taking it there can deadlock.
   So the lines are noted just before, when mpi4py lets the GIL go. */
#pragma once

#include "objects.h"

/* The Python instruction that this thread's mpi4py call came from, and its caller; NULL if unknown. */
extern PER_THREAD const struct node *python_stack[2];

void follow_python(const struct object *mpi4py);
