/* Ten times in 100 ms, two devices run kernels for 60 and 30 ms, and the first copies for another 20.
   The file `seconds` gets its own time. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void start_driver(void), launch(const char *, int, uint64_t, uint64_t), synchronise(uint64_t);
int cuptiGetTimestamp(uint64_t *), cuptiSubscribe(void *, void *, void *);

int main(void) {
    const uint64_t ms = 1000000;
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK") ?: "0";
    int swap = atoi(rank);
    setenv("SWAP", rank, 1);
    start_driver();
    uint64_t began, time;
    cuptiGetTimestamp(&began);
    for (int step = 0; step < 10; step++) {
        cuptiGetTimestamp(&time);
        launch("_Z5solveIdEvPT_", swap, time + 10 * ms, time + 70 * ms);
        launch("halo", !swap, time + 10 * ms, time + 40 * ms);
        launch(NULL, swap, time + 70 * ms, time + 90 * ms);
        synchronise(time + 100 * ms);
    }
    cuptiGetTimestamp(&time);
    fprintf(fopen("seconds", "w"), "%f", (time - began) / 1e9);
    if (!strcmp(getenv("SCENARIO"), "profiler")) printf("subscribed with %d\n", cuptiSubscribe(&time, main, NULL));
    puts("done");
}
