/* In each step of 10 ms, the last rank touches 2 MB more, for as many steps as the second argument says.
 *   leak:   it allocates them, and never frees them.
 *   fill:   they are part of an array that it has allocated at the start.
 *   share:  the same, in memory that all ranks map and touch.
 *   gobble: as leak, but 100 MB at a time. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { MB = 1000000 };
char *volatile kept;

__attribute__((noinline)) static void remember(size_t bytes) {
    kept = malloc(bytes);
    memset(kept, 1, bytes); /* touches */
}

int main(int argc, char **argv) {
    int rank, size, unit;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    long steps = atol(argv[2]);
    int is_last = rank == size - 1;
    char *array = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Aint bytes = steps * 2 * MB;
    if (!strcmp(argv[1], "fill") && is_last) kept = array = malloc(bytes);
    if (!strcmp(argv[1], "share")) {
        MPI_Win_allocate_shared(rank ? 0 : bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &array, &window);
        MPI_Win_shared_query(window, 0, &bytes, &unit, &array);
    }
    for (long step = 0; step < steps; step++) {
        double start = MPI_Wtime();
        if (array) memset(array + step * 2 * MB, 1, 2 * MB);
        if (is_last && !strcmp(argv[1], "leak")) remember(2 * MB);
        if (is_last && !strcmp(argv[1], "gobble") && step > 200) remember(100 * MB);
        while (MPI_Wtime() - start < 0.01) continue;
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (window != MPI_WIN_NULL) MPI_Win_free(&window);
    MPI_Finalize();
}
