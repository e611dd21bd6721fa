/* The first thread's Python frames, read without the GIL. */
#pragma once

#include "system/base.h"

enum { DEEPEST_LIBRARY = 64, LONGEST_LINE_TABLE = 1 << 16 };

/* `name` and `file` are the addresses of strings. */
struct python_code {
    word address, name, file, lines;
    int first_line;
};

/* In the first thread, with the GIL. Nothing below may be used unless this has returned true. */
bool learn_frames(void);

/* From any thread, as they survive memory that has gone. */
word current_frame(void);
word calling_frame(word frame);
word code_of(word frame);
bool read_code(word address, struct python_code *);
bool read_string(word string, char *text, size_t size);

/* 0 if it is not known, as before 3.11. `table` is room to work in. */
int line_of(word frame, const struct python_code *, uint8_t table[LONGEST_LINE_TABLE]);

/* A frame of the calling thread. It cannot change while we look, so it is read directly and not through the kernel. */
struct own_frame {
    word frame, code, file, instruction;
};

/* Steps outwards, from a zeroed struct to the innermost. False after the last. */
bool next_own_frame(struct own_frame *);
