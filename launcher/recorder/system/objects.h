/* The process's loaded objects. They are read directly, because dlsym misses an MPI that Python or Julia
   opened privately, and changes what dlerror tells the application.

   What searches all objects takes the lock of dl_iterate_phdr. So it is called with no lock of ours held, and only when
   something starts or ends. A call site's file comes from code_files.h. */
#pragma once

#include <link.h>

#include "system/base.h"

struct object {
    word base;
    const char *name; /* empty for the program */
    const ElfW(Phdr) *segments;
    int segment_count;
    const ElfW(Dyn) *dynamic;
    ElfW(Sym) *symbols;
    ElfW(Versym) *versions; /* of each symbol */
    const char *strings;
    const uint32_t *gnu_hash, *hash;
    const ElfW(Rela) *relocations[2];
    size_t relocation_bytes[2];
};

/* Visits objects in load order until `visit` returns true, and says whether it did. */
bool each_object(bool (*visit)(const struct object *, void *), void *context);
bool object_at(word address, struct object *result);

/* From the ELF header that is mapped at `head`. False unless that is there, and the object has code at `code`. */
bool read_object(word head, word code, const char *path, struct object *result);

/* For a type of which an object has at most one. NULL if it has none. */
const void *segment_start(const struct object *, uint32_t type);

const ElfW(Phdr) *segment_at(const struct object *, uint32_t type, word address);
bool object_holds(const struct object *, word address);

/* In a symbol's version: only a reference that asks for this version finds it. */
enum { HIDDEN_VERSION = 0x8000 };

/* The symbol's entry and its address, in its default version. NULL if the object does not define it. */
ElfW(Sym) *object_defines(const struct object *, const char *name);
void *address_in(const struct object *, const char *name);

bool object_needs(const struct object *, const struct object *library);
bool object_imports(const struct object *, const char *name);
int imports_with_prefix(const struct object *, const char *prefix);
size_t code_bytes(const struct object *);

/* The first definition in any object, or only in those loaded after the recorder. */
void *first_symbol(const char *name);
void *next_symbol(const char *name);

/* Calls `replace` for each symbol that the object imports, with the address that it is bound to, and binds it to the
   address that `replace` returns. */
typedef word replacer(const char *name, bool weak, word value);
void rebind(const struct object *, replacer *replace);

/* The same for all objects; or if there is a `prefix`, for those that import a name which starts with it. */
void rebind_all(const char *prefix, replacer *replace);

/* Writes to the object's memory, even where it is read-only. */
void poke(const struct object *, word *place, word value);
void poke_bytes(const struct object *, void *place, const void *bytes, size_t count);

/* Later references and dlsym no longer find this definition. */
void remove_symbol(const struct object *, const char *name);
