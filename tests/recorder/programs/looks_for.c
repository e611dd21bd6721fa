/* Prints what it finds of OpenMP and MPI, by weak reference and by dlsym. Any arguments are libraries to open first. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTIONS(X) X(GOMP_parallel) X(GOMP_barrier) X(omp_set_lock) X(__kmpc_doacross_wait) X(MPI_Init) X(PMPI_Send)

#define DECLARE(name) extern void name(void) __attribute__((weak));
FUNCTIONS(DECLARE)

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (!dlopen(argv[i], RTLD_NOW)) return puts(dlerror()), 1;
#define LOOK(name) printf("%s %d %d ", #name, name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL), puts(dlerror() ?: "");
    FUNCTIONS(LOOK)
}
