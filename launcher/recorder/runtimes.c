#include "runtimes.h"

#include <dlfcn.h>

#include "objects.h"

enum { MOST_RUNTIMES = 16, MOST_CALLERS = 1024 };

static struct runtime runtimes[MOST_RUNTIMES];
static int runtime_count;

static struct caller {
    word start, size;
    const struct runtime *runtime;
} callers[MOST_CALLERS];
static int caller_count;
static bool adding;

static word lacking(word unused, ...) { return unused & 0; }

static void *function_in(const struct object *object, const char *name) {
    const ElfW(Sym) *symbol = object_defines(object, name);
    return symbol ? (void *)(object->base + symbol->st_value) : (void *)lacking;
}

/* The loader is asked as seldom as can be: a library's constructor holds its lock while it waits for its workers.
   A runtime is never unloaded from here on, so that its addresses stay good. */
static const struct runtime *runtime_at(word address) {
    struct object object;
    if (!address || !object_at(address, &object)) object = (struct object){0};
    for (const struct runtime *known = runtimes, *end = runtimes + OBSERVE(runtime_count); known < end; known++)
        if (known->base == object.base) return known;
    if (object.name) dlopen(object.name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    struct runtime found = {object.base, object_defines(&object, "__kmpc_fork_call"),
                            function_in(&object, "omp_get_thread_num"), function_in(&object, "omp_get_num_threads"),
#define FIND(name) function_in(&object, "GOMP_" #name),
                            GOMP_FUNCTIONS(FIND)};
    lock(&adding);
    struct runtime *runtime = runtimes;
    while (runtime < runtimes + runtime_count && runtime->base != found.base) runtime++;
    if (runtime == runtimes + MOST_RUNTIMES) runtime = runtimes;
    else if (runtime == runtimes + runtime_count) *runtime = found, PUBLISH(runtime_count, runtime_count + 1);
    unlock(&adding);
    return runtime;
}

const struct runtime *any_runtime(void) { return runtime_at((word)next_symbol("GOMP_barrier")); }

static PER_THREAD word bound;

/* Its other calls of OpenMP must reach the same runtime as those that pass through us. */
static word note_binding(const char *name, bool weak, word value) {
    struct object target;
    if (!weak && !bound && (!strncmp(name, "GOMP_", 5) || !strncmp(name, "omp_", 4)) && object_at(value, &target) &&
        !object_holds(&target, (word)note_binding) && object_defines(&target, "GOMP_barrier"))
        bound = value;
    return value;
}

static bool count_runtime(const struct object *object, void *count) {
    *(int *)count += !object_holds(object, (word)count_runtime) && object_defines(object, "GOMP_barrier");
    return false;
}

/* Failing a call that is bound already, the loader looks in the global scope and then among the caller's needs. */
static word find_runtime(const struct object *caller) {
    int loaded = 0;
    each_object(count_runtime, &loaded);
    if (loaded == 1) return (word)next_symbol("GOMP_barrier");
    bound = 0;
    rebind(caller, note_binding);
    if (bound || (bound = (word)dlsym(RTLD_NEXT, "GOMP_barrier"))) return bound;
    void *handle = dlopen(caller->name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        bound = (word)dlsym(handle, "GOMP_barrier");
        dlclose(handle);
    }
    dlerror();
    return bound ?: (word)next_symbol("GOMP_barrier");
}

static COLD const struct runtime *add_caller(word code) {
    KEEP_ERRNO;
    struct object object;
    if (!object_at(code, &object)) return NULL;
    const struct runtime *runtime = imports_with_prefix(&object, "GOMP_") ? runtime_at(find_runtime(&object)) : NULL;
    const ElfW(Phdr) *segment = segment_at(&object, PT_LOAD, code);
    lock(&adding);
    if (caller_count < MOST_CALLERS) {
        callers[caller_count] = (struct caller){object.base + segment->p_vaddr, segment->p_memsz, runtime};
        PUBLISH(caller_count, caller_count + 1);
    }
    unlock(&adding);
    return runtime;
}

const struct runtime *runtime_of(word code) {
    for (const struct caller *caller = callers, *end = callers + OBSERVE(caller_count); caller < end; caller++)
        if (code - caller->start < caller->size) return caller->runtime;
    return add_caller(code);
}
