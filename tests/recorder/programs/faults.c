/* Two kinds of burst between the same calls. They take the same time, and only one touches new pages. */
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

static void burst(int pages) {
    double end = MPI_Wtime() + 0.002;
    size_t bytes = (size_t)pages * getpagesize();
    char *memory = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < bytes; at += getpagesize()) memory[at] = 1;
    munmap(memory, bytes);
    while (MPI_Wtime() < end) continue;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 1000; i++) {
        burst(i % 2 ? 100 : 4);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
