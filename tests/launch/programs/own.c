/* An MPI program that uses what must stay its own: its streams, its children and its exit status.
 * own STATUS [return|abort|crash|forever] */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void iterate(void) {
    volatile double sum = 0;
    for (int i = 0; i < 100000; i++) sum += i;
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int had_child = waitpid(-1, NULL, WNOHANG) != -1, status = atoi(argv[1]), rank;
    const char *ending = argc > 2 ? argv[2] : "return";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (had_child) puts("a child that I did not start");
    if (rank == 0) {
        for (int c; (c = getchar()) != EOF;) putchar(c);
        puts("started");
        fflush(stdout);
    }
    for (int i = 0; i < 500; i++) iterate();
    while (!strcmp(ending, "forever")) iterate();
    if (rank == 0 && !strcmp(ending, "abort")) MPI_Abort(MPI_COMM_WORLD, status);
    if (rank == 0 && !strcmp(ending, "crash")) raise(SIGKILL);
    MPI_Finalize();
    return status;
}
