/* The calling thread's Python frames, read without the GIL. */
#pragma once

#include "system/base.h"

enum { DEEPEST_LIBRARY = 64 };

/* Looks for a CPython whose structures we know. It need not be running yet. Nothing below finds a frame before this
   has returned true. */
bool learn_frames(void);

/* Its `interpreter` is 0 until then. The agent sets it, and chooses the layout, for the process that it reads. */
extern struct python cpython;
bool choose_layout(int minor);

/* `name` and `file` are the addresses of strings. */
struct python_code {
    word address, name, file, lines, first_line;
};

/* These survive frames that are half made, and memory that has gone, so a signal handler may use them. */
word current_frame(void);
word frame_of_thread(word state); /* the innermost */
word calling_frame(word frame);
word code_of(word frame); /* 0 for a frame that only marks where the interpreter was called */
bool read_code(word address, struct python_code *);
bool read_string(word string, char *text, size_t size);

/* Whether it is the outermost of the frames that one call of the interpreter runs. */
bool is_entry_frame(word frame);

/* 0 if it is not known, as before 3.11. */
int line_of(word frame);

/* A frame of a thread that has called out of Python. It cannot change while we look, so it is read directly. */
struct own_frame {
    word frame, code, file;
    word instruction; /* what PyFrame_GetLasti would say; 0 before 3.11 */
};

/* Steps outwards, from a zeroed struct to the innermost. False after the last. `state` is the thread's, or 0 to look
   that up. */
bool next_own_frame(struct own_frame *, word state);
