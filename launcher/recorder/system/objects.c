#include "system/objects.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system/guard.h"

struct walk {
    bool (*visit)(const struct object *, void *);
    void *context;
};

const void *segment_start(const struct object *object, uint32_t type) {
    for (const ElfW(Phdr) *segment = object->segments; segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == type) return (const void *)(object->base + segment->p_vaddr);
    return NULL;
}

static void read_dynamic(struct object *object) {
    object->dynamic = segment_start(object, PT_DYNAMIC);
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        /* Most loaders relocate these addresses in place, but not for every object. */
        void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->base ? object->base : 0));
        switch (entry->d_tag) {
        case DT_SYMTAB: object->symbols = address; break;
        case DT_VERSYM: object->versions = address; break;
        case DT_STRTAB: object->strings = address; break;
        case DT_GNU_HASH: object->gnu_hash = address; break;
        case DT_HASH: object->hash = address; break;
        case DT_RELA: object->relocations[0] = address; break;
        case DT_JMPREL: object->relocations[1] = address; break;
        case DT_RELASZ: object->relocation_bytes[0] = entry->d_un.d_val; break;
        case DT_PLTRELSZ: object->relocation_bytes[1] = entry->d_un.d_val; break;
        }
    }
}

static int visit_loaded(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct walk *walk = data;
    struct object object = {.base = info->dlpi_addr,
                            .name = info->dlpi_name,
                            .segments = info->dlpi_phdr,
                            .segment_count = info->dlpi_phnum};
    read_dynamic(&object);
    return walk->visit(&object, walk->context);
}

bool each_object(bool (*visit)(const struct object *, void *), void *context) {
    return dl_iterate_phdr(visit_loaded, &(struct walk){visit, context});
}

const ElfW(Phdr) *segment_at(const struct object *object, uint32_t type, word address) {
    for (const ElfW(Phdr) *segment = object->segments; segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == type && address - object->base - segment->p_vaddr < segment->p_memsz) return segment;
    return NULL;
}

bool object_holds(const struct object *object, word address) { return segment_at(object, PT_LOAD, address); }

bool read_object(word head, word code, const char *path, struct object *result) {
    const ElfW(Ehdr) *elf = (const void *)head;
    word page_size = getpagesize();
    if (!elf || memcmp(elf->e_ident, ELFMAG, SELFMAG) || elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > page_size) return false;
    struct object object = {.segments = (const void *)(head + elf->e_phoff), .segment_count = elf->e_phnum};
    for (int i = object.segment_count; i--;)
        if (object.segments[i].p_type == PT_LOAD) object.base = head - (object.segments[i].p_vaddr & -page_size);
    const ElfW(Phdr) *segment = segment_at(&object, PT_LOAD, code);
    if (!segment || !(segment->p_flags & PF_X)) return false;
    object.name = (word)object.segments == getauxval(AT_PHDR) ? "" : path;
    read_dynamic(&object);
    *result = object;
    return true;
}

struct holder {
    word address;
    struct object *result;
};

static bool keep_holder(const struct object *object, void *context) {
    struct holder *holder = context;
    *holder->result = *object;
    return object_holds(object, holder->address);
}

bool object_at(word address, struct object *result) {
    return each_object(keep_holder, &(struct holder){address, result});
}

static bool is_definition(const struct object *object, uint32_t index, const char *name) {
    const ElfW(Sym) *symbol = &object->symbols[index];
    if (object->versions && object->versions[index] & HIDDEN_VERSION) return false;
    return symbol->st_shndx != SHN_UNDEF && symbol->st_value && !strcmp(object->strings + symbol->st_name, name);
}

ElfW(Sym) *object_defines(const struct object *object, const char *name) {
    if (!object->gnu_hash) {
        for (uint32_t index = 0; object->hash && index < object->hash[1]; index++)
            if (is_definition(object, index, name)) return &object->symbols[index];
        return NULL;
    }
    uint32_t hash = 5381, bucket_count = object->gnu_hash[0], first_hashed = object->gnu_hash[1];
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = (const uint32_t *)((const word *)(object->gnu_hash + 4) + object->gnu_hash[2]);
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t chain = buckets[bucket_count + index - first_hashed];
        if ((chain | 1) == (hash | 1) && is_definition(object, index, name)) return &object->symbols[index];
        if (chain & 1) break;
    }
    return NULL;
}

void *address_in(const struct object *object, const char *name) {
    const ElfW(Sym) *symbol = object_defines(object, name);
    return symbol ? (void *)(object->base + symbol->st_value) : NULL;
}

bool object_needs(const struct object *object, const struct object *library) {
    const char *name = library->name;
    for (const ElfW(Dyn) *entry = library->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_SONAME) name = library->strings + entry->d_un.d_val;
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !strcmp(object->strings + entry->d_un.d_val, name)) return true;
    return false;
}

/* The index after the last imported symbol. A GNU hash table gives its first hashed symbol, and imports come before
   that. But a table that hashes nothing gives 1, and then only the relocations tell. */
static uint32_t end_of_imports(const struct object *object) {
    uint32_t end = object->gnu_hash ? object->gnu_hash[1] : object->hash ? object->hash[1] : 0;
    if (end != 1) return end;
    for (int table = 0; table < 2; table++)
        for (size_t i = 0; i < object->relocation_bytes[table] / sizeof(ElfW(Rela)); i++)
            if (ELF64_R_SYM(object->relocations[table][i].r_info) >= end) end = ELF64_R_SYM(object->relocations[table][i].r_info) + 1;
    return end;
}

static int count_imports(const struct object *object, const char *name, size_t length) {
    uint32_t count = end_of_imports(object), matches = 0;
    for (const ElfW(Sym) *symbol = object->symbols; symbol < object->symbols + count; symbol++)
        matches += symbol->st_shndx == SHN_UNDEF && !strncmp(object->strings + symbol->st_name, name, length);
    return matches;
}

bool object_imports(const struct object *object, const char *name) { return count_imports(object, name, strlen(name) + 1); }
int imports_with_prefix(const struct object *object, const char *prefix) { return count_imports(object, prefix, strlen(prefix)); }

size_t code_bytes(const struct object *object) {
    size_t bytes = 0;
    for (const ElfW(Phdr) *segment = object->segments; segment < object->segments + object->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) bytes += segment->p_memsz;
    return bytes;
}

struct search {
    const char *name;
    bool is_in_range;
    void *address;
};

static bool look_up(const struct object *object, void *context) {
    struct search *search = context;
    if (search->is_in_range) search->address = address_in(object, search->name);
    search->is_in_range = search->is_in_range || object_holds(object, (word)look_up);
    return search->address;
}

static void *find_symbol(const char *name, bool from_start) {
    struct search search = {name, from_start, NULL};
    each_object(look_up, &search);
    return search.address;
}

void *first_symbol(const char *name) { return find_symbol(name, true); }
void *next_symbol(const char *name) { return find_symbol(name, false); }

/* Makes the pages of these bytes, which are in one segment, writable or as the loader left them. */
static bool set_writable(const struct object *object, void *place, size_t count, bool wanted) {
    const ElfW(Phdr) *segment = segment_at(object, PT_LOAD, (word)place);
    if (!segment) return false;
    word page_size = getpagesize(), page = (word)place & -page_size;
    /* The loader protects only those pages whose last byte is in the RELRO segment. */
    if (segment->p_flags & PF_W && !segment_at(object, PT_GNU_RELRO, page + page_size - 1)) return true;
    int usual = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return !mprotect((void *)page, (word)place + count - page, wanted ? usual | PROT_WRITE : usual);
}

/* Two threads must not change one page's protection at once. */
static bool poking;

void poke(const struct object *object, word *place, word value) {
    GUARD(&poking);
    if (!set_writable(object, place, sizeof *place, true)) return;
    PUBLISH(*place, value);
    set_writable(object, place, sizeof *place, false);
}

void poke_bytes(const struct object *object, void *place, const void *bytes, size_t count) {
    GUARD(&poking);
    if (!set_writable(object, place, count, true)) return;
    memcpy(place, bytes, count);
    set_writable(object, place, count, false);
}

/* The loader skips a symbol whose value is 0. */
void remove_symbol(const struct object *object, const char *name) {
    ElfW(Sym) *symbol = object_defines(object, name);
    if (symbol) poke(object, (word *)&symbol->st_value, 0);
}

static bool is_reference(const ElfW(Rela) *relocation) {
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
#ifdef __x86_64__
    return type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT || type == R_X86_64_64;
#else
    return type == R_AARCH64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_ABS64;
#endif
}

void rebind(const struct object *object, replacer *replace) {
    for (int table = 0; table < 2; table++)
        for (size_t i = 0; i < object->relocation_bytes[table] / sizeof(ElfW(Rela)); i++) {
            const ElfW(Rela) *relocation = &object->relocations[table][i];
            if (!is_reference(relocation) || relocation->r_offset % sizeof(word)) continue;
            const ElfW(Sym) *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
            if (symbol->st_shndx != SHN_UNDEF) continue;
            word *place = (word *)(object->base + relocation->r_offset);
            word value = replace(object->strings + symbol->st_name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK, *place);
            if (value != *place) poke(object, place, value);
        }
}

struct rebinding {
    const char *prefix;
    replacer *replace;
};

static bool rebind_if_wanted(const struct object *object, void *context) {
    const struct rebinding *wanted = context;
    if (!wanted->prefix || imports_with_prefix(object, wanted->prefix)) rebind(object, wanted->replace);
    return false;
}

void rebind_all(const char *prefix, replacer *replace) { each_object(rebind_if_wanted, &(struct rebinding){prefix, replace}); }
