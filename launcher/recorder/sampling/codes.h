/* The samples' shared memory, and the files and Python functions that its frames refer to. Only the thread that is
   taking a sample may use these. */
#pragma once

#include "code/code_files.h"

extern struct sample_memory *sample_memory;

/* Once it is new. */
void clear_codes(void);

/* Both return an index of its `codes`. `code` is the address of a Python code object, which may be anything. */
unsigned code_of_file(const struct code_file *);
unsigned code_of_python(word code);
