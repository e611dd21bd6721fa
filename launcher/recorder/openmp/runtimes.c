#include "openmp/runtimes.h"

#include <dlfcn.h>

#include "system/guard.h"
#include "system/mappings.h"

/* Every runtime has it. */
#define SIGN "GOMP_barrier"

/* By the number of a code file: the runtime that the file is, and the runtime that the file calls. */
static struct runtime runtimes[MOST_CODE_FILES];
static struct caller {
    uint64_t identity;
    const struct runtime *runtime;
} callers[MOST_CODE_FILES];

/* An address in the runtime of the global scope, which the loader finds first for every caller; or 0. It
   `may_be_outdated` if the latest dlopen had RTLD_GLOBAL. */
static word global_runtime;
static bool may_be_outdated;

void note_global_runtime(bool opens_globally) {
    if (may_be_outdated) global_runtime = (word)dlsym(RTLD_NEXT, SIGN);
    may_be_outdated = opens_globally;
}

__attribute__((constructor)) static void note_linked_runtime(void) { global_runtime = (word)next_symbol(SIGN); }

static word lacking(word unused, ...) { return unused & 0; }

static void fill(struct runtime *runtime, const struct object *object) {
    runtime->has_ompt = object_defines(object, "__kmpc_fork_call");
#define FIND(name, version) runtime->name = address_in(object, #name) ?: (void *)lacking;
    OPENMP_WRAPPED(FIND) OPENMP_CALLED(FIND)
}

/* NULL if the address is in none. */
static const struct runtime *runtime_at(word address) {
    const struct code_file *file = code_file_at(address);
    if (!file || !object_defines(&file->object, SIGN)) return NULL;
    struct runtime *runtime = &runtimes[file->number];
    GUARD(&reading_mappings);
    if (runtime->origin.identity != file->identity) fill(runtime, &file->object);
    runtime->origin = origin_in(file);
    return runtime;
}

/* Without the kernel's list of mappings, only the loader can tell. */
const struct runtime *any_runtime(void) {
    static struct runtime unlisted;
    KEEP_ERRNO;
    word address = global_runtime ?: (word)next_symbol(SIGN);
    const struct runtime *runtime = runtime_at(address);
    struct object object;
    if (!runtime) fill(&unlisted, object_at((word)next_symbol(SIGN), &object) ? &object : &(struct object){0});
    return runtime ?: &unlisted;
}

static PER_THREAD struct {
    const struct object *caller;
    const struct runtime *runtime;
} search;

static bool is_of_openmp(const char *name) {
    return starts_with(name, "GOMP_") || starts_with(name, "omp_") || starts_with(name, "__kmpc_");
}

static word note_binding(const char *name, bool weak, word value) {
    if (!weak && !search.runtime && is_of_openmp(name)) search.runtime = runtime_at(value);
    return value;
}

/* A reference that is not bound yet points into its own file. */
static word bind_to_runtime(const char *name, bool weak, word value) {
#define IS_CALLED(wrapped, version) || !strcmp(name, #wrapped)
    if (weak || !is_of_openmp(name) || !object_holds(search.caller, value) OPENMP_WRAPPED(IS_CALLED)) return value;
    return (word)address_in(&search.runtime->origin.file->object, name) ?: value;
}

static bool find_needed(const struct object *object, void *address) {
    return object_needs(search.caller, object) && (*(void **)address = address_in(object, SIGN));
}

/* All of a caller's OpenMP must reach one runtime. A reference that is bound already tells which. Failing that, the
   loader looks in the global scope, and then among the caller's needs. */
static const struct runtime *find_runtime(const struct object *caller) {
    search.caller = caller;
    search.runtime = NULL;
    rebind(caller, note_binding);
    if (search.runtime || (search.runtime = runtime_at(global_runtime))) return search.runtime;
    word needed = 0;
    each_object(find_needed, &needed);
    search.runtime = runtime_at(needed) ?: any_runtime();
    if (may_be_outdated && search.runtime->origin.file) rebind(caller, bind_to_runtime);
    return search.runtime;
}

static COLD const struct runtime *learn_caller(const struct code_file *file, word code) {
    KEEP_ERRNO;
    const struct object *object = &file->object;
    bool uses_openmp = imports_with_prefix(object, "GOMP_") || imports_with_prefix(object, "omp_") || imports_with_prefix(object, "__kmpc_");
    const struct runtime *runtime = runtime_at(code) ?: (uses_openmp ? find_runtime(object) : NULL);
    callers[file->number].runtime = runtime;
    PUBLISH(callers[file->number].identity, file->identity);
    return runtime;
}

const struct runtime *runtime_of(word code) {
    const struct code_file *file = code_file_at(code);
    if (unlikely(!file)) return NULL;
    const struct caller *caller = &callers[file->number];
    bool is_known = OBSERVE(caller->identity) == file->identity && (!caller->runtime || is_current(caller->runtime->origin));
    return likely(is_known) ? caller->runtime : learn_caller(file, code);
}
