/* Makes 10 barriers. Then, in a callback inside MPI_Finalize, it computes and writes 5 blocks of 1,000 bytes for each
   rank. It prints the seconds from MPI_Init to that callback's end. */
#include <mpi.h>
#include <stdio.h>

static double began;

static int flush_cache(MPI_Comm self, int key, void *value, void *state) {
    static char block[1000];
    int rank;
    MPI_File file;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_open(MPI_COMM_WORLD, "late.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    for (int i = 0; i < 5; i++) {
        for (double end = MPI_Wtime() + 0.2; MPI_Wtime() < end;) continue;
        MPI_File_write_at_all(file, (2 * i + rank) * sizeof block, block, sizeof block, MPI_CHAR, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    if (!rank) printf("%f\n", MPI_Wtime() - began);
    return MPI_SUCCESS;
}

int main(void) {
    int key;
    MPI_Init(NULL, NULL);
    began = MPI_Wtime();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, flush_cache, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    for (int i = 0; i < 10; i++) MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
