/* Which Python function is running at each of the kernel's samples. The kernel sees only the interpreter, and
   taking the GIL would see only the places that let it go. So a thread of ours wakes at each sample and reads
   the interpreter's structures, through the kernel, where a stale pointer is an error and no crash. */
#pragma once

/* Call it once, with the GIL, in the thread that initialised MPI. */
void sample_python(void);
