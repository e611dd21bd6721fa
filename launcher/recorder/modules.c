#include "modules.h"

#include <stdio.h>
#include <stdlib.h>

#include "memory.h"
#include "objects.h"
#include "python.h"

/* Kept free for the names of MPI functions, without which calls could not be counted. */
enum { TEXT_RESERVE = 8192 };

static const char *const binding_symbols[] = {
    "pmpi_init_", "pmpi_init_f08_", "pmpir_init_f08_", "_ZN3MPI4InitEv", NULL};
static const char *const library_prefixes[] = {"mca_", "libmca_", "libopen-pal", NULL};
static const char *const openmp_imports[] = {"GOMP_parallel", "__kmpc_fork_call", NULL};
static const char *const gpu_imports[] = {
    "cudaLaunchKernel", "cuLaunchKernel", "hipLaunchKernel", "__tgt_target_kernel", "GOMP_target_ext",
    "GOACC_parallel_keyed", "clEnqueueNDRangeKernel", "zeCommandListAppendLaunchKernel", NULL};

static struct module {
    word base;
    const char *name;
    enum role role;
    struct place place;
} modules[256];
static size_t module_count;

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

uint32_t intern(const char *text) {
    static size_t used = 1;
    for (size_t at = 0; at < used; at += strlen(header->text + at) + 1)
        if (!strcmp(header->text + at, text)) return at;
    size_t bytes = strlen(text) + 1, reserve = strncmp(text, "MPI_", 4) ? TEXT_RESERVE : 0;
    if (used + bytes + reserve > TEXT_BYTES) {
        note(NOTE_SITES_FULL);
        return 0;
    }
    memcpy(header->text + used, text, bytes);
    used += bytes;
    return used - bytes;
}

struct place place_in(const char *path, int64_t offset) {
    uint32_t file = intern(path);
    return file ? (struct place){file, offset, mix(mix_text(0, base_name(path)), offset)} : (struct place){0};
}

/* The kernel's name for the file is absolute, whichever folder the program has moved to since. */
static struct place mapped_file(word pc) {
    struct place place = {0};
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL, *path;
    size_t room;
    word start, end;
    while (maps && getline(&line, &room, maps) > 0)
        if (sscanf(line, "%lx-%lx", &start, &end) == 2 && start <= pc && pc < end && (path = strchr(line, '/'))) {
            path[strcspn(path, "\n")] = '\0';
            place = place_in(path, 0);
            break;
        }
    free(line);
    if (maps) fclose(maps);
    return place;
}

static bool imports_any(const struct object *object, const char *const *names) {
    while (*names && !object_imports(object, *names)) names++;
    return *names;
}

static enum role role_of(const struct object *object) {
    if (!*object->name) return USER;
    for (const char *const *symbol = binding_symbols; *symbol; symbol++)
        if (object_defines(object, *symbol) && !strncmp(base_name(object->name), "libmpi", 6)) return BINDING;
    for (const char *const *prefix = library_prefixes; *prefix; prefix++)
        if (!strncmp(base_name(object->name), *prefix, strlen(*prefix))) return LIBRARY;
    if (object_defines(object, "PMPI_Get_library_version")) return LIBRARY;
    return object_defines(object, "PyInit_MPI") ? MPI4PY : USER;
}

static struct module describe(const struct object *object, word pc) {
    struct module module = {object->base, object->name, role_of(object), mapped_file(pc)};
    if (module.role == MPI4PY) follow_python(object);
    if (module.role != USER) return module;
    if (imports_any(object, openmp_imports) && strcmp(getenv("OMP_NUM_THREADS") ?: "", "1")) note(NOTE_OPENMP);
    if (imports_any(object, gpu_imports)) note(NOTE_GPU);
    return module;
}

enum role locate(word pc, struct place *place) {
    struct object object;
    *place = (struct place){0};
    if (!object_at(pc, &object)) return USER;
    struct module *module = modules;
    while (module < modules + module_count && (module->base != object.base || module->name != object.name)) module++;
    if (module == modules + LENGTH(modules)) return role_of(&object);
    if (module == modules + module_count) modules[module_count++] = describe(&object, pc);
    int64_t offset = pc - 1 - object.base;
    if (module->place.file) *place = (struct place){module->place.file, offset, mix(module->place.hash, offset)};
    return module->role;
}

/* CUDA's runtime is usually linked statically, so no import gives it away. */
static bool is_cuda_driver(const struct object *object, void *unused) {
    (void)unused;
    return !strncmp(base_name(object->name), "libcuda.so", 10);
}

void note_devices(void) {
    if (each_object(is_cuda_driver, NULL)) note(NOTE_GPU);
}
