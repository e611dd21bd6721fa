/* Attaches to OpenCL, as a layer of its loader where that has layers. */
#include "devices/opencl_commands.h"
#include "devices/opencl_queues.h"
#include "lifecycle/lifecycle.h"
#include "system/objects.h"

#define PLAIN(name, place) {#name, place, NULL},
#define OURS(name, place, ...) {#name, place, on_##name},
static const struct entry {
    const char *name;
    int place;
    void *wrapper;
} entry_points[] = {USED(PLAIN) WRAPPED(OURS) COMMANDS(OURS)};

EXPORT int clGetLayerInfo(unsigned what, size_t room, void *value, size_t *size) {
    if (what != LAYER_API_VERSION || (value && room < sizeof(unsigned))) return INVALID_VALUE;
    if (value) *(unsigned *)value = LAYER_VERSION;
    if (size) *size = sizeof(unsigned);
    return 0;
}

/* The loader offers the table of functions `below` us, and takes ours. We keep one table, so a second loader in the
   process is refused. */
EXPORT int clInitLayer(unsigned count, void *const *below, unsigned *our_count, void ***ours) {
    static void *table[MOST_ENTRIES];
    if (opencl[clFinish] || !below || !our_count || !ours || count <= clEnqueueSVMUnmap) return INVALID_VALUE;
    *our_count = count < MOST_ENTRIES ? count : MOST_ENTRIES;
    memcpy(opencl, below, *our_count * sizeof *below);
    memcpy(table, below, *our_count * sizeof *below);
    for (const struct entry *entry = entry_points; entry < entry_points + LENGTH(entry_points); entry++)
        if (entry->wrapper) table[entry->place] = entry->wrapper;
    *ours = table;
    return 0;
}

static bool has_layers(const struct object *loader) {
    static const char variable[] = "OPENCL_LAYERS";
    for (const ElfW(Phdr) *segment = loader->segments; segment < loader->segments + loader->segment_count; segment++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
            memmem((void *)(loader->base + segment->p_vaddr), segment->p_filesz, variable, sizeof variable))
            return true;
    return false;
}

static word redirect(const char *name, bool weak, word value) {
    (void)weak;
    for (const struct entry *entry = entry_points; entry < entry_points + LENGTH(entry_points); entry++)
        if (entry->wrapper && opencl[entry->place] && !strcmp(name, entry->name)) return (word)entry->wrapper;
    return value;
}

/* Where the program links a loader without layers, its references are changed instead. */
__attribute__((constructor)) static void wrap_linked_loader(void) {
    KEEP_ERRNO;
    struct object loader;
    void *known = next_symbol("clSetEventCallback");
    if (!known || !is_wanted() || !object_at((word)known, &loader) || has_layers(&loader)) return;
    for (const struct entry *entry = entry_points; entry < entry_points + LENGTH(entry_points); entry++)
        opencl[entry->place] = next_symbol(entry->name);
    rebind_all("cl", redirect);
}
