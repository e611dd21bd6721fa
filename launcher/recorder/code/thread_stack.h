/* How far the unwinder may read. */
#pragma once

#include "system/base.h"

/* The upper end of the calling thread's own stack, if `sp` is in it. Otherwise 0: nothing says where the stack of a
   coroutine or a signal handler ends. */
word stack_end(word sp);
