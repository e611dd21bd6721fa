/* Opens a plug-in that links MPICH, and makes ten barriers. The second argument says how it finds the functions:
   "global" by their names alone, as Julia's MPI.jl does; "handle" in what it opened; "plugin" and "deep" by
   leaving the calls to the plug-in. With -DPLUGIN, this file is the plug-in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

enum { WORLD = 0x44000000 };

static int run(int (*init)(void *, void *), int (*barrier)(int), int (*finalize)(void)) {
    init(0, 0);
    for (int i = 0; i < 10; i++) barrier(WORLD);
    return finalize();
}

#ifdef PLUGIN
int MPI_Init(void *, void *), MPI_Barrier(int), MPI_Finalize(void);
int plugin(void) { return run(MPI_Init, MPI_Barrier, MPI_Finalize); }
#else
#define IS(way) !strcmp(argv[2], way)

int main(int argc, char **argv) {
    void *opened = dlopen(argv[1], RTLD_NOW | (IS("global") ? RTLD_GLOBAL : IS("deep") ? RTLD_DEEPBIND : RTLD_LOCAL));
    if (!opened || IS("unused")) return !opened;
    if (IS("plugin") || IS("deep")) return ((int (*)(void))dlsym(opened, "plugin"))();
    void *scope = IS("global") ? RTLD_DEFAULT : opened;
    return run(dlsym(scope, "MPI_Init"), dlsym(scope, "MPI_Barrier"), dlsym(scope, "MPI_Finalize"));
}
#endif
