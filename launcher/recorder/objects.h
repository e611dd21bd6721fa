/* The process's loaded objects. They are read directly, because dlsym misses an MPI that Python or Julia
   opened privately, and changes what dlerror tells the application. */
#pragma once

#include <link.h>

#include "base.h"

struct object {
    word base;
    const char *name;
    const ElfW(Phdr) *segments;
    int segment_count;
    ElfW(Sym) *symbols;
    const char *strings;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Rela) *relocations[2];
    size_t relocation_bytes[2];
};

/* Visits objects in load order until `visit` returns true, and says whether it did. */
bool each_object(bool (*visit)(const struct object *, void *), void *context);
bool object_at(word address, struct object *found);
const ElfW(Phdr) *segment_at(const struct object *, uint32_t type, word address);
bool object_holds(const struct object *, word address);

ElfW(Sym) *object_defines(const struct object *, const char *name);
bool object_imports(const struct object *, const char *name);
int imports_with_prefix(const struct object *, const char *prefix);
size_t code_bytes(const struct object *);

/* The first definition in any object, or only in those loaded after the recorder. */
void *first_symbol(const char *name);
void *next_symbol(const char *name);

/* Offers each of the object's references to `replace`, and stores what it returns if that differs. */
void rebind(const struct object *, word (*replace)(const char *name, bool weak, word value));

/* Writes to the object's memory, even where it is read-only. */
void poke(const struct object *, word *place, word value);
