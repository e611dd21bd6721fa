#include "code/code_files.h"

#include <limits.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "system/guard.h"
#include "system/mappings.h"
#include "system/readable.h"

static struct code_file files[MOST_CODE_FILES];
static int file_count;

HOT const struct code_file *known_file(word address) {
    for (const struct code_file *file = files, *end = files + OBSERVE(file_count); file < end; file++)
        if (OBSERVE(file->is_loaded) && address - file->start < file->size) return file;
    return NULL;
}

/* The file's time counts too: a code generator may write the next plug-in under the last one's name, and the file
   system may give it the same inode. */
static uint64_t version_of(const char *path) {
    static struct stat about;
    return stat(path, &about) ? 0 : mix(mix(about.st_ino, about.st_mtim.tv_sec), about.st_mtim.tv_nsec);
}

static uint64_t identify(const struct mapping *mapping, uint64_t version) {
    static uint64_t deleted_files;
    uint64_t identity = mix_text(mix(mapping->start, mapping->end), mapping->path);
    return *mapping->path ? mix(identity, version ?: ++deleted_files) : identity;
}

static uint64_t hash_layout(const struct object *object) {
    uint64_t hash = 0;
    for (int i = 0; i < object->segment_count; i++) hash = mix(mix(hash, object->segments[i].p_vaddr), object->segments[i].p_memsz);
    return hash;
}

/* A file that is loaded again gets its old entry, so that all that was learnt about it holds again. */
static struct code_file *free_entry(uint64_t identity) {
    struct code_file *unloaded = NULL;
    for (struct code_file *file = files; file < files + file_count; file++) {
        if (file->is_loaded) continue;
        if (file->identity == identity) return file;
        unloaded = file;
    }
    return file_count < MOST_CODE_FILES ? &files[file_count] : unloaded;
}

/* With a `gap`, only a program or library is added. */
static COLD const struct code_file *add_file(word address, word gap[2]) {
    static char paths[MOST_CODE_FILES][PATH_MAX];
    KEEP_ERRNO;
    GUARD(&reading_mappings);
    struct mapping mapping;
    const struct code_file *known = known_file(address);
    if (known || !find_mapping(address, &mapping)) return known;
    if (gap) gap[0] = mapping.start, gap[1] = mapping.end;
    if (mapping.start == getauxval(AT_SYSINFO_EHDR)) mapping.path = "[vdso]", mapping.file_heads[0] = mapping.start;
    struct object object = {0};
    bool is_library = false;
    for (size_t i = 0; i < LENGTH(mapping.file_heads) && !is_library; i++)
        is_library = (!gap || mapping.is_code) && read_object(mapping.file_heads[i], address, mapping.path, &object);
    if (gap && !is_library) return NULL;
    uint64_t version = version_of(mapping.path), identity = identify(&mapping, version);
    struct code_file *file = free_entry(identity);
    if (!file) return NULL;
    int number = file - files;
    *paths[number] = '\0';
    if (is_library) strncat(paths[number], mapping.path, PATH_MAX - 1);
    if (!object.name || *object.name) object.name = paths[number];
    *file = (struct code_file){mapping.start, mapping.end - mapping.start, identity, version, hash_layout(&object), false, number, paths[number], object};
    PUBLISH(file->is_loaded, true);
    if (number == file_count) PUBLISH(file_count, number + 1);
    return file;
}

const struct code_file *code_file_at(word address) { return known_file(address) ?: (address ? add_file(address, NULL) : NULL); }

/* The C library closes its own plug-ins, such as iconv's, without our seeing it. */
static bool is_intact(const struct code_file *file) {
    const struct object *object = &file->object;
    return is_readable((word)object->segments, object->segment_count * sizeof *object->segments) && hash_layout(object) == file->layout;
}

const struct code_file *library_at(word address, word gap[2]) {
    const struct code_file *file = known_file(address);
    gap[0] = address, gap[1] = address + 1;
    if (file && !*file->path) return gap[0] = file->start, gap[1] = file->start + file->size, NULL;
    if (file && is_intact(file)) return file;
    if (file) PUBLISH(files[file->number].is_loaded, false);
    return is_readable(address, 1) ? add_file(address, gap) : NULL;
}

static bool has_segments(const struct object *object, void *segments) { return object->segments == segments; }

bool forget_unloaded(void) {
    bool has_forgotten = false;
    for (struct code_file *file = files, *end = files + OBSERVE(file_count); file < end; file++)
        if (OBSERVE(file->is_loaded) && !each_object(has_segments, (void *)file->object.segments)) {
            PUBLISH(file->is_loaded, false);
            has_forgotten = true;
        }
    return has_forgotten;
}
