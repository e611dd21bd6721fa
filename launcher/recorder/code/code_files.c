#include "code/code_files.h"

#include <limits.h>
#include <sys/stat.h>

#include "system/guard.h"
#include "system/mappings.h"

static struct code_file files[MOST_CODE_FILES];
static int file_count;

HOT const struct code_file *known_file(word address) {
    for (const struct code_file *file = files, *end = files + OBSERVE(file_count); file < end; file++)
        if (OBSERVE(file->is_loaded) && address - file->start < file->size) return file;
    return NULL;
}

/* The file's time counts too: a code generator may write the next plug-in under the last one's name, and the file
   system may give it the same inode. */
static uint64_t identify(const struct mapping *mapping) {
    static uint64_t deleted_files;
    static struct stat about;
    uint64_t identity = mix_text(mix(mapping->start, mapping->end), mapping->path);
    if (!*mapping->path) return identity;
    if (stat(mapping->path, &about)) return mix(identity, ++deleted_files);
    return mix(mix(mix(identity, about.st_ino), about.st_mtim.tv_sec), about.st_mtim.tv_nsec);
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

static COLD const struct code_file *add_file(word address) {
    static char paths[MOST_CODE_FILES][PATH_MAX];
    KEEP_ERRNO;
    GUARD(&reading_mappings);
    struct mapping mapping;
    const struct code_file *known = known_file(address);
    if (known || !find_mapping(address, &mapping)) return known;
    uint64_t identity = identify(&mapping);
    struct code_file *file = free_entry(identity);
    if (!file) return NULL;
    int number = file - files;
    *file = (struct code_file){mapping.start, mapping.end - mapping.start, identity, false, number, paths[number], {0}};
    *paths[number] = '\0';
    for (size_t i = 0; i < LENGTH(mapping.file_heads) && !*file->path; i++)
        if (read_object(mapping.file_heads[i], address, mapping.path, &file->object))
            strncat(paths[number], mapping.path, PATH_MAX - 1);
    if (!file->object.name || *file->object.name) file->object.name = file->path;
    PUBLISH(file->is_loaded, true);
    if (number == file_count) PUBLISH(file_count, number + 1);
    return file;
}

const struct code_file *code_file_at(word address) { return known_file(address) ?: (address ? add_file(address) : NULL); }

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
