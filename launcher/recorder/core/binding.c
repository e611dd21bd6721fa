#include "core/binding.h"

#include "system/objects.h"

const char *const call_symbols[CALLS] = {CALL_SYMBOLS};
void *real_functions[CALLS][2];

static struct object recorder;

/* Only a program that took a wrapper's address before its MPI was loaded can get here. */
static int lacking(void) { return NO_SUCH_FUNCTION; }

/* Programs test for a function with a weak reference or dlsym. So a wrapper must vanish if what it wraps is lacking. */
static word drop_if_lacking(const char *name, bool weak, word value) {
    return weak && object_holds(&recorder, value) && !next_symbol(name) ? 0 : value;
}

/* In a process without MPI, dlsym must not find the wrappers, or the program would think that it has one. But a library
   that is opened later may bring an MPI, and its references must find them. The loader makes just this difference for
   a symbol whose version is the first and is marked hidden. */
enum { FOR_REFERENCES_ONLY = HIDDEN_VERSION | 2, MOST_SYMBOLS = 2 * CALLS + 512 };

static ElfW(Versym) shown_versions[MOST_SYMBOLS];
static size_t hidden_bytes;

static void hide_wrappers(void) {
    static ElfW(Versym) hidden_versions[MOST_SYMBOLS];
    size_t count = 0;
    for (int i = 0; i < 2 * CALLS; i++) {
        const ElfW(Sym) *symbol = object_defines(&recorder, call_symbols[i / 2] + i % 2);
        size_t index = symbol ? symbol - recorder.symbols : MOST_SYMBOLS;
        if (index >= MOST_SYMBOLS) continue;
        for (; count <= index; count++) hidden_versions[count] = shown_versions[count] = recorder.versions[count];
        hidden_versions[index] = FOR_REFERENCES_ONLY;
    }
    hidden_bytes = count * sizeof *hidden_versions;
    poke_bytes(&recorder, recorder.versions, hidden_versions, hidden_bytes);
}

static bool may_have_mpi;

void show_wrappers(void) {
    may_have_mpi = true;
    if (hidden_bytes) poke_bytes(&recorder, recorder.versions, shown_versions, hidden_bytes);
    hidden_bytes = 0;
}

static void bind_functions(void) {
    show_wrappers();
    for (int call = 0; call < CALLS; call++) {
        const char *profiled_name = call_symbols[call], *name = profiled_name + 1;
        void *plain = next_symbol(name), *profiled = next_symbol(profiled_name);
        if (!plain) remove_symbol(&recorder, name);
        if (!profiled) remove_symbol(&recorder, profiled_name);
        PUBLISH(real_functions[call][0], plain ?: profiled ?: (void *)lacking);
        PUBLISH(real_functions[call][1], profiled ?: plain ?: (void *)lacking);
    }
    rebind_all(NULL, drop_if_lacking);
}

/* Threads that come here together do the same work, and neither waits for the other. */
COLD bool bind_mpi(void) {
    static bool bound;
    KEEP_ERRNO;
    if (OBSERVE(bound)) return true;
    if (!recorder.base) object_at((word)bind_mpi, &recorder);
    if (!next_symbol("MPI_Init")) return false;
    bind_functions();
    PUBLISH(bound, true);
    return true;
}

/* An MPI that the program links is bound before main; one that it opens later, at the first call. */
__attribute__((constructor)) static void bind_linked_mpi(void) {
    KEEP_ERRNO;
    if (bind_mpi()) return;
    rebind_all(NULL, drop_if_lacking);
    if (!may_have_mpi) hide_wrappers();
}
