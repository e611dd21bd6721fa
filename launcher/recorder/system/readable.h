/* Reading memory that may not be there, also in a signal handler. The kernel is asked once about each page. */
#pragma once

#include "system/base.h"

bool is_readable(word address, size_t bytes);

/* The calling thread's answers so far may be out of date. */
void forget_readable(void);

/* 0 unless the address is aligned and readable. */
word load_word(word address);
