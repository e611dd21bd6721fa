/* Serial work, then a parallel region in which two threads work for different times. Prints its own timers:
   all the work, the slower thread's work in the regions, the serial work, and the elapsed time.

   hybrid ITERATIONS SERIAL_MS FIRST_MS SECOND_MS [FORM] */
#ifndef ALONE
#include <mpi.h>
#endif
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double lengths[2], done[2];

static double work(double ms) {
    double start = omp_get_wtime(), now;
    while ((now = omp_get_wtime()) < start + ms / 1e3) {}
    return now - start;
}

static void share(int part) { done[omp_get_thread_num()] += work(lengths[part]); }

static void plain(void) {
#pragma omp parallel num_threads(2) /* the region */
    share(omp_get_thread_num());
}

static void loop(void) {
#pragma omp parallel for num_threads(2) schedule(dynamic)
    for (int part = 0; part < 2; part++) share(part);
}

static void sections(void) {
#pragma omp parallel sections num_threads(2)
    {
        share(0);
#pragma omp section
        share(1);
    }
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int part = 0; part < 2; part++) {
#pragma omp task
        share(part);
    }
}

/* Each thread is the slower one in turn, so their totals are even. */
static void barrier(void) {
#pragma omp parallel num_threads(2)
    {
        share(omp_get_thread_num());
#pragma omp barrier
        share(!omp_get_thread_num());
    }
}

static void critical(void) {
#pragma omp parallel num_threads(2)
#pragma omp critical
    share(omp_get_thread_num());
}

static void doacross(void) {
#pragma omp parallel for ordered(1) num_threads(2) schedule(static, 1)
    for (int part = 0; part < 2; part++) {
#pragma omp ordered depend(sink : part - 1)
        share(part);
#pragma omp ordered depend(source)
    }
}

static void locked(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(&lock);
        share(omp_get_thread_num());
        omp_unset_lock(&lock);
    }
    omp_destroy_lock(&lock);
}

static void locked_twice(void) {
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        for (int i = 0; i < 2; i++) omp_set_nest_lock(&lock);
        share(omp_get_thread_num());
        for (int i = 0; i < 2; i++) omp_unset_nest_lock(&lock);
    }
    omp_destroy_nest_lock(&lock);
}

/* Each thread tries a lock that is taken, and works without it. */
static void tested(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
    omp_set_lock(&lock);
#pragma omp parallel num_threads(2)
    if (!omp_test_lock(&lock)) share(omp_get_thread_num());
    omp_unset_lock(&lock);
    omp_destroy_lock(&lock);
}

/* A league of one team, as `target teams` is on the host. Its body differs from plain's, or GCC would merge them. */
static void teams(void) {
#pragma omp teams num_teams(1) thread_limit(2)
#pragma omp parallel num_threads(2)
    share(!omp_get_thread_num());
}

static void reduction(void) {
    int count = 0;
#pragma omp parallel num_threads(2) reduction(task, + : count)
    {
        share(omp_get_thread_num());
#pragma omp task in_reduction(+ : count)
        count++;
    }
    if (count != 2) abort();
}

static void nested(void) {
#pragma omp parallel num_threads(2)
    {
        int part = omp_get_thread_num();
#pragma omp parallel num_threads(1)
        done[part] += work(lengths[part]);
    }
}

int main(int argc, char **argv) {
#define FORM(name) if (argc > 5 && !strcmp(argv[5], #name)) region = name;
    void (*region)(void) = plain;
    FORM(loop) FORM(sections) FORM(tasks) FORM(barrier) FORM(critical) FORM(reduction) FORM(nested)
    FORM(doacross) FORM(locked) FORM(locked_twice) FORM(tested) FORM(teams)
    omp_get_max_threads(); /* the runtime starts up, which would be serial work that no timer has */
#ifndef ALONE
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
#endif
    double start = omp_get_wtime(), serial = 0, all = 0, slower = 0;
    lengths[0] = atof(argv[3]), lengths[1] = atof(argv[4]);
    for (int i = atoi(argv[1]); i; i--) {
        serial += work(atof(argv[2]));
        done[0] = done[1] = 0;
        region();
        all += done[0] + done[1];
        slower += done[0] > done[1] ? done[0] : done[1];
#ifndef ALONE
        MPI_Barrier(MPI_COMM_WORLD);
#endif
    }
    double elapsed = omp_get_wtime() - start;
#ifndef ALONE
    MPI_Finalize();
#endif
    printf("%f %f %f %f\n", all + serial, slower, serial, elapsed);
}
