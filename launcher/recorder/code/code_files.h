/* The files whose code has called us, or was sampled. Any thread may ask, and none waits for the loader. */
#pragma once

#include "system/objects.h"

enum { MOST_CODE_FILES = 512 };

/* Code that no file holds, such as a JIT compiler's, has an empty path and an object without segments. */
struct code_file {
    word start, size;
    uint64_t identity; /* the same only for the same file, unchanged, at the same address */
    uint64_t version;  /* the same for the same file, unchanged; 0 if it has been deleted */
    uint64_t layout;   /* a hash of its table of segments */
    bool is_loaded;
    int number; /* below MOST_CODE_FILES. After dlclose, another file may get this entry. */
    const char *path;
    struct object object;
};

/* NULL if the address is not mapped, or there is no room. */
const struct code_file *code_file_at(word address);

/* For an address that may be anything. NULL unless a program or library that can be read has code there; `gap` is then
   set to the addresses around it for which that holds as well. */
const struct code_file *library_at(word address, word gap[2]);

/* Whatever is cached about an address keeps its origin, so that `is_current` can tell when the file has been
   unloaded. An origin of all zeros is always current. */
struct origin {
    const struct code_file *file;
    uint64_t identity;
};

HOT struct origin origin_in(const struct code_file *file) { return (struct origin){file, file ? file->identity : 0}; }

HOT bool is_current(struct origin origin) {
    return !origin.file || (OBSERVE(origin.file->is_loaded) && origin.file->identity == origin.identity);
}

/* After dlclose. Says whether any of the files has gone. */
bool forget_unloaded(void);
