/* While one thread is inside dl_iterate_phdr, and so holds the loader's list, another makes calls from new places. */
#define _GNU_SOURCE
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

static void *call(void *unused) {
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF);
#pragma omp critical
    puts("called");
    return unused;
}

static int wait_for_caller(struct dl_phdr_info *object, size_t size, void *unused) {
    pthread_t thread;
    pthread_create(&thread, NULL, call, NULL);
    return !pthread_join(thread, NULL);
}

int main(void) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    dl_iterate_phdr(wait_for_caller, NULL);
    return MPI_Finalize();
}
