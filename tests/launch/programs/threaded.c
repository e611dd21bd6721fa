/* threaded REGIONS [closes|fails|restarts|worker_exits]: runs so many parallel regions of two threads, without MPI.
   closes: it then closes its descriptors, as a daemon does, and lives on until the run's report is written.
   fails: it then exits with 3.
   restarts: it first starts itself again to set a variable, as programs do for OMP_STACKSIZE.
   worker_exits: in one more region both threads compute for a second, and the second thread then ends the program.
   It prints how long that took, from the start of main. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *habit = argc > 2 ? argv[2] : "";
    double began = omp_get_wtime();
    if (!strcmp(habit, "restarts") && !getenv("OMP_STACKSIZE")) setenv("OMP_STACKSIZE", "64M", 1), execv(argv[0], argv);
    for (int i = 0; i < atoi(argv[1]); i++) {
#pragma omp parallel num_threads(2)
        usleep(1000);
    }
    if (!strcmp(habit, "closes")) {
        for (int descriptor = 3; descriptor < 2048; descriptor++) close(descriptor);
        while (access("run/report.json", F_OK)) usleep(10000);
    }
    if (strcmp(habit, "worker_exits")) return strcmp(habit, "fails") ? 0 : 3;
    double end = omp_get_wtime() + 1;
#pragma omp parallel num_threads(2)
    for (;;)
        if (omp_get_wtime() > end && omp_get_thread_num() == 1) exit(printf("%f\n", omp_get_wtime() - began) < 0);
}
