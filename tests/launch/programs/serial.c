/* Uses neither MPI nor OpenMP. Its arguments are steps, taken in order:

   work SECONDS     computes for so much CPU time       read FILE    reads all of it
   threads SECONDS  two threads each do that            hold BYTES   touches so much memory
   children SECONDS two forked children each do that    await FILE   sleeps until it exists
   exit STATUS      exits                               time         prints the seconds since its start */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void *work(void *length) {
    for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + atof(length); seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 10000; i++) continue;
    return NULL;
}

char *held;

int main(int argc, char **argv) {
    double began = seconds(CLOCK_MONOTONIC);
    for (char **word = argv + 1; word < argv + argc; word++) {
        const char *step = *word;
        if (!strcmp(step, "time")) {
            printf("%f\n", seconds(CLOCK_MONOTONIC) - began);
            continue;
        }
        char *value = *++word, buffer[4096];
        if (!strcmp(step, "work")) work(value);
        if (!strcmp(step, "exit")) return atoi(value);
        if (!strcmp(step, "hold")) memset(held = malloc(atol(value)), 1, atol(value));
        if (!strcmp(step, "read"))
            for (int file = open(value, O_RDONLY); read(file, buffer, sizeof buffer) > 0;) continue;
        if (!strcmp(step, "await"))
            while (access(value, F_OK)) usleep(10000);
        if (!strcmp(step, "threads")) {
            pthread_t threads[2];
            for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, work, value);
            for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
        }
        if (!strcmp(step, "children")) {
            for (int i = 0; i < 2; i++)
                if (!fork()) work(value), _exit(0);
            while (wait(NULL) > 0) continue;
        }
    }
}
