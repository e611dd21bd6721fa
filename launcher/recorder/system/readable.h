/* Reading memory that may not be there, also in a signal handler. The kernel is asked once about each page. */
#pragma once

#include "system/base.h"

bool is_readable(word address, size_t bytes);

/* The calling thread's answers so far may be out of date. */
void forget_readable(void);

/* 0 unless the address is aligned and readable. */
word load_word(word address);

/* NULL unless the bytes can be read. In the agent, they are a copy from another process, which lasts until the next
   call of this or of `load_word`. */
enum { LARGEST_VIEW = 1 << 16 };
const void *view(word address, size_t bytes);
extern const void *(*view_other_process)(word address, size_t bytes);
