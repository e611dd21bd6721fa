#include "binding.h"

#include "objects.h"

const char *const call_symbols[CALLS] = {CALL_SYMBOLS};
void *real_functions[CALLS][2];

static struct object recorder;

/* Only a program that took a wrapper's address before its MPI was loaded can get here. */
static int lacking(void) { return NO_SUCH_FUNCTION; }

static word drop_if_hidden(const char *name, bool weak, word value) {
    return weak && object_holds(&recorder, value) && !object_defines(&recorder, name) ? 0 : value;
}

static bool drop_hidden_references(const struct object *object, void *unused) {
    (void)unused;
    rebind(object, drop_if_hidden);
    return false;
}

/* Programs test for newer functions with weak symbols or dlsym, so a wrapper must vanish if this MPI lacks
   its function. The loader skips a symbol whose value is 0; references already bound are cleared too. */
static void hide(const char *name) {
    ElfW(Sym) *symbol = object_defines(&recorder, name);
    if (symbol) poke(&recorder, (word *)&symbol->st_value, 0);
}

static void bind_functions(void) {
    object_at((word)bind_mpi, &recorder);
    for (int call = 0; call < CALLS; call++) {
        const char *profiled_name = call_symbols[call], *name = profiled_name + 1;
        void *plain = next_symbol(name), *profiled = next_symbol(profiled_name);
        if (!plain) hide(name);
        if (!profiled) hide(profiled_name);
        PUBLISH(real_functions[call][0], plain ?: profiled ?: (void *)lacking);
        PUBLISH(real_functions[call][1], profiled ?: plain ?: (void *)lacking);
    }
    each_object(drop_hidden_references, NULL);
}

COLD bool bind_mpi(void) {
    static bool busy, bound;
    KEEP_ERRNO;
    lock(&busy);
    if (!bound && next_symbol("MPI_Init")) {
        bind_functions();
        bound = true;
    }
    unlock(&busy);
    return bound;
}

/* An MPI that the program links is bound before main; one that it opens later, at the first call. */
__attribute__((constructor)) static void bind_linked_mpi(void) { bind_mpi(); }
