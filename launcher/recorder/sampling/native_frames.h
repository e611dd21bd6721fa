/* The native frames of a thread that has been interrupted, from the innermost. No frame pointer is needed, and no
   memory is read unless it is there. One thread at a time may use this. */
#pragma once

#include "code/code_files.h"
#include "sampling/registers.h"

struct native_frame {
    word address;                 /* of the running instruction, or within the call */
    const struct code_file *file; /* NULL for code that no file holds */
    word function;                /* its start, or 0 */
    bool is_innermost, is_outermost;
    struct registers registers;
    const struct frame_description *description;
};

void first_frame(const ucontext_t *, struct native_frame *);

/* False if there is no caller, or if it cannot be found. */
bool next_frame(struct native_frame *);
