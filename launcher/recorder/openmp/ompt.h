/* LLVM's and Intel's OpenMP runtimes, which call a tool through OMPT. */
#pragma once

#include "code/unwind.h"

/* This thread's next region comes from code that GCC compiled, and the runtime will take us for its caller. */
void announce_region(word code, struct frame caller);
