/* plugins TURNS SECONDS PLUG-IN...   Opens each in turn, computes in it for so much CPU time, and closes it. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int turn = 0; turn < atoi(argv[1]); turn++)
        for (int i = 3; i < argc; i++) {
            void *plugin = dlopen(argv[i], RTLD_NOW);
            void (*step)(void) = *(void **)dlsym(plugin, "entry");
            for (double end = cpu_time() + atof(argv[2]); cpu_time() < end;) step(), MPI_Barrier(MPI_COMM_WORLD);
            dlclose(plugin);
        }
    return MPI_Finalize();
}
