/* Whose code an address is in. The caller holds the lock on sites. */
#pragma once

#include "code/code_files.h"

enum role {
    USER,
    LIBRARY, /* MPI itself, whose calls to its own functions are not the user's */
    BINDING, /* Fortran, C++, OpenMP's runtime or OpenCL's loader: the user's line is further up the stack */
    MPI4PY,
    RUNTIME, /* what calls `main`, a thread's first function or a Python extension */
};

/* A file, and a line or ELF address in it. `file` is an offset in the header's text, and 0 if unknown. */
struct place {
    uint32_t file;
    bool own; /* it is the application's, and not a library that the application uses */
    int64_t offset;
    uint64_t hash; /* the same wherever the file is installed */
};

/* `file` is that of `pc`, or NULL. */
enum role locate(const struct code_file *file, word pc, struct place *);
struct place place_in(const char *path, int64_t offset);

/* The offset of this text in the header, or 0 if there is no room. */
uint32_t intern(const char *text);

/* These need no lock. The first tells the application from the libraries that it uses. */
bool is_applications(const struct code_file *file);
bool program_is_python(void);

/* Notes a GPU driver that has been loaded, and an OpenMP runtime that has another tool. */
void note_unseen(void);
