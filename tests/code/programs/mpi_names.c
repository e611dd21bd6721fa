/* Writes N bytes by MPI-IO to its Nth argument, if this MPI takes that name. */
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        MPI_File file;
        if (MPI_File_open(MPI_COMM_SELF, argv[i], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file)) continue;
        MPI_File_write(file, "0123456789", i, MPI_BYTE, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }
    return MPI_Finalize();
}
