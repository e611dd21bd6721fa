/* Every 20th step writes 8 MiB, and the program prints the seconds that it took.   checkpoint KIND STEPS
   stdio: rank 0 writes state.bin. posix: each rank writes its own new file. mpi: both write into shared.bin. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PIECES = 8 };
static char state[1 << 20];
static int rank;

static void save(const char *kind, int step) {
    if (!strcmp(kind, "stdio") && rank == 0) {
        FILE *file = fopen("state.bin", "w");
        for (int i = 0; i < PIECES; i++) fwrite(state, 1, sizeof state, file);
        fflush(file);
        fsync(fileno(file));
        fclose(file);
    } else if (!strcmp(kind, "posix")) {
        char name[32];
        sprintf(name, "state%d.%d.bin", step, rank);
        int file = open(name, O_WRONLY | O_CREAT, 0666);
        for (int i = 0; i < PIECES; i++) if (write(file, state, sizeof state) < 0) abort();
        fsync(file);
        close(file);
    } else if (!strcmp(kind, "mpi")) {
        MPI_File file;
        MPI_File_open(MPI_COMM_WORLD, "shared.bin", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
        for (int i = 0; i < PIECES; i++)
            MPI_File_write_at_all(file, (rank * PIECES + i) * sizeof state, state, sizeof state, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_sync(file);
        MPI_File_close(&file);
    }
}

int main(int argc, char **argv) {
    double seconds = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 1; i <= atoi(argv[2]); i++) {
        for (double end = MPI_Wtime() + 1e-3; MPI_Wtime() < end;) continue;
        if (i % 20 == 0) {
            seconds -= MPI_Wtime();
            save(argv[1], i);
            seconds += MPI_Wtime();
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("seconds %f\n", seconds);
    return MPI_Finalize();
}
