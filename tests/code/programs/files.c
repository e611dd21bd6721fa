/* Moves known numbers of bytes in every way, through files and through what is no file. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static char data[1000];

static void *in_thread(void *unused) {
    int file = creat("thread", 0666);
    write(file, data, 77);
    close(file);
    return unused;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int file = open("posix", O_RDWR | O_CREAT, 0666), ends[2];
    write(file, data, 100);
    pwrite(file, data, 20, 100);
    writev(file, (struct iovec[]){{data, 1}, {data, 2}}, 2);
    pread(file, data, sizeof data, 0); /* gets 120 */
    close(file);

    /* The socket has the file's number, and then a file is put in the socket's place. */
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    write(ends[0], data, 500);
    read(ends[1], data, 500);
    dup2(open("replaced", O_WRONLY | O_CREAT, 0666), ends[0]);
    write(ends[0], data, 9);
    write(open("/dev/null", O_WRONLY), data, 300);

    /* And a pipe has a folder's. */
    closedir(fdopendir(open(".", O_RDONLY | O_DIRECTORY)));
    int pipe_ends[2];
    pipe(pipe_ends);
    write(pipe_ends[1], data, 70);
    read(pipe_ends[0], data, 70);

    FILE *text = fopen(argv[1], "w+");
    for (int i = 0; i < 5000; i++) fprintf(text, "%4d", i), putc('\n', text);
    rewind(text);
    while (getc(text) != EOF) continue;
    fclose(text);

    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);

    MPI_File shared;
    MPI_File_open(MPI_COMM_SELF, "mpi", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &shared);
    MPI_File_write(shared, data, 10, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(shared, 8, data, 100, MPI_INT, MPI_STATUS_IGNORE); /* gets 32 */
    MPI_File_close(&shared);

    for (int i = 0; i < atoi(argv[2]); i++) {
        sprintf(data, "many-%d", i);
        write(file = creat(data, 0666), data, 1);
        close(file);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
