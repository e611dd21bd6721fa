/* Python lines for mpi4py's calls. A wrapper runs without the GIL, and taking it there can deadlock.
   So the lines are noted just before, when mpi4py lets the GIL go. */
#pragma once

#include "code/nodes.h"

/* The outermost node of the Python stack that this thread's mpi4py call came from; NULL if unknown. */
extern PER_THREAD const struct node *python_stack;

void follow_python(const struct object *mpi4py);

/* For code that calls us without the GIL, which then asks for `python_caller`. */
void follow_python_callers(void);

/* The application's innermost line in this thread, as a stack; NULL if it is not known. It needs no GIL. */
const struct node *python_caller(void);
