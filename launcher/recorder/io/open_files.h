/* Which file a descriptor is. A number can be closed and given out again in more ways than can be wrapped: inside
   the C library, by a raw system call, or in a child that shares our memory. So the kernel is asked. */
#pragma once

#include "io/files.h"

/* NULL if it is no file. `now` is the end of the call that has just used it. */
struct open_file *file_at(int descriptor, int64_t now);

/* The same, for a descriptor that has just been opened, and for one that is about to be closed. */
struct open_file *opened_file_at(int descriptor);
struct open_file *closing_file_at(int descriptor);

/* The descriptor is seen to change, so its next use asks the kernel however busy it has been. */
void doubt_descriptor(int descriptor);
