#include "code/modules.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "process/memory.h"
#include "process/state.h"
#include "system/settings.h"

/* Kept free for the names of functions, without which calls could not be counted. */
enum { TEXT_RESERVE = 8192 };

static const char *const binding_symbols[] = {
    "pmpi_init_", "pmpi_init_f08_", "pmpir_init_f08_", "_ZN3MPI4InitEv", NULL};
static const char *const library_prefixes[] = {"mca_", "libmca_", "libopen-pal", NULL};
static const char *const runtime_symbols[] = {"__libc_start_main", "pthread_create", "Py_Initialize", NULL};
static const char *const gpu_imports[] = {
    "cudaLaunchKernel", "cuLaunchKernel", "hipLaunchKernel", "__tgt_target_kernel", "GOMP_target_ext",
    "GOACC_parallel_keyed", "zeCommandListAppendLaunchKernel", NULL};

/* By the number of its code file. */
static struct module {
    uint64_t identity;
    enum role role;
    struct place place;
} modules[MOST_CODE_FILES];

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

uint32_t intern(const char *text) {
    static size_t used = 1;
    for (size_t at = 0; at < used; at += strlen(header->text + at) + 1)
        if (!strcmp(header->text + at, text)) return at;
    size_t bytes = strlen(text) + 1, reserve = strpbrk(text, "/.<") ? TEXT_RESERVE : 0;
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
    return file ? (struct place){file, false, offset, mix(mix_text(0, base_name(path)), offset)} : (struct place){0};
}

static bool imports_any(const struct object *object, const char *const *names) {
    while (*names && !object_imports(object, *names)) names++;
    return *names;
}

static size_t folder_length(const char *path, size_t length) {
    const char *slash = memrchr(path, '/', length);
    return slash ? slash - path : 0;
}

/* Empty if it cannot be read. */
static const char *program_path(void) {
    static char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    program[length > 0 ? length : 0] = '\0';
    return program;
}

bool program_is_python(void) { return starts_with(base_name(program_path()), "python"); }

/* Whether a library was built or installed with the program, and so is part of the application. That is taken to be
   so if it lies under the program's folder, or directly in a folder beside that one, or for PREFIX/bin/program
   anywhere under PREFIX/lib. If the program is Python, its folder tells nothing and every library counts. */
static bool belongs_to_program(const char *path) {
    const char *program = program_path();
    size_t folder = folder_length(program, strlen(program)), parent = folder_length(program, folder);
    if (!*program || program_is_python() || !strncmp(path, program, folder + 1)) return true;
    if (strncmp(path, program, parent + 1)) return false;
    const char *rest = path + parent + 1;
    return strchr(rest, '/') == strrchr(rest, '/') || (starts_with(program + parent, "/bin/") && starts_with(rest, "lib"));
}

/* A small library that uses much of MPI is a layer over it, whoever wrote it. */
static bool is_layer(const struct object *object) {
    enum { LARGEST_LAYER = 256 << 10, LEAST_FUNCTIONS = 16 };
    int functions = imports_with_prefix(object, "MPI_") + imports_with_prefix(object, "PMPI_") + imports_with_prefix(object, "mpi_");
    return functions >= LEAST_FUNCTIONS && code_bytes(object) <= LARGEST_LAYER;
}

static enum role role_of(const struct object *object) {
    if (!*object->name) return object_defines(object, "Py_Initialize") ? RUNTIME : USER;
    if (object_holds(object, (word)role_of)) return RUNTIME;
    if (object_defines(object, "GOMP_barrier") || object_defines(object, "clGetPlatformIDs")) return BINDING;
    for (const char *const *symbol = runtime_symbols; *symbol; symbol++)
        if (object_defines(object, *symbol)) return RUNTIME;
    for (const char *const *symbol = binding_symbols; *symbol; symbol++)
        if (object_defines(object, *symbol) && starts_with(base_name(object->name), "libmpi")) return BINDING;
    for (const char *const *prefix = library_prefixes; *prefix; prefix++)
        if (starts_with(base_name(object->name), *prefix)) return LIBRARY;
    if (object_defines(object, "PMPI_Get_library_version")) return LIBRARY;
    return object_defines(object, "PyInit_MPI") ? MPI4PY : USER;
}

bool is_applications(const struct code_file *file) {
    const struct object *object = &file->object;
    return role_of(object) == USER && (!*object->name || (belongs_to_program(file->path) && !is_layer(object)));
}

static struct module describe(const struct code_file *file) {
    const struct object *object = &file->object;
    struct module module = {file->identity, role_of(object), place_in(file->path, 0)};
    if (module.role != USER) return module;
    module.place.own = is_applications(file);
    if (!settings.cuda && imports_any(object, gpu_imports)) note(NOTE_GPU);
    return module;
}

enum role locate(const struct code_file *file, word pc, struct place *place) {
    *place = (struct place){0};
    if (!file || !*file->path) return USER;
    struct module *module = &modules[file->number];
    if (module->identity != file->identity) *module = describe(file);
    int64_t offset = pc - 1 - file->object.base;
    if (module->place.file)
        *place = (struct place){module->place.file, module->place.own, offset, mix(module->place.hash, offset)};
    return module->role;
}

/* CUDA's runtime is usually linked statically, so no import gives it away. */
static bool is_cuda_driver(const struct object *object, void *unused) {
    (void)unused;
    return starts_with(base_name(object->name), "libcuda.so");
}

void note_unseen(void) {
    const void *first_tool = first_symbol("ompt_start_tool");
    struct object tool;
    bool has_other = openmp_has_other_tool || !strcmp(getenv("OMP_TOOL") ?: "", "disabled") ||
                     (first_tool && object_at((word)first_tool, &tool) && !object_holds(&tool, (word)note_unseen));
    if (has_other && !header->team_size && next_symbol("__kmpc_fork_call")) note(NOTE_OPENMP);
    if (!settings.cuda && each_object(is_cuda_driver, NULL)) note(NOTE_GPU);
}
