/* With -DLIBRARY, an MPI of no known family, which quotes a known one. Without, a program that uses it. */
#include <stdio.h>

#ifdef LIBRARY
int PMPI_Get_library_version(char *text, int *length) {
    *length = sprintf(text, "Strange MPI 1.0, wrapping MPICH\nand more");
    return 0;
}

int MPI_Init(int *argc, char ***argv) { return argc || argv; }
int MPI_Send(void *buffer, int count, int type, int dest, int tag, int comm) { return !buffer + count + type + dest + tag + comm; }
int MPI_Finalize(void) { return 0; }
#else
int MPI_Init(int *, char ***), MPI_Send(void *, int, int, int, int, int), MPI_Finalize(void);

int main(void) {
    MPI_Init(NULL, NULL);
    printf("%d\n", MPI_Send(NULL, 2, 3, 4, 5, 6));
    return MPI_Finalize();
}
#endif
