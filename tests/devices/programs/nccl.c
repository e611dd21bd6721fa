/* Calls the profiler plugin as NCCL does, in the version that is its argument. In each of 20 rounds, there are an
   all-reduce and a broadcast on each of two communicators. Rank 1 begins each 5 ms after rank 0, and all end 1 ms
   after that. Each has four channels. The ranks' timers are hours apart. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct event {
    union { uint8_t in_4; uint64_t in_5; } type;
    void *parent;
    int rank;
    union {
        struct { uint64_t number; const char *function; void *from, *to; size_t count; int root; const char *type; uint8_t channels, warps; } collective;
        struct { uint8_t id; uint64_t timer; } channel;
    };
};

static const struct {
    const char *name;
    int (*init)(), (*start)(void *, void **, struct event *), (*stop)(void *), (*state)(void *, int, uint64_t *), (*finalize)(void *);
} *plugin;
static int version, rank;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *start(void *context, struct event event, int type) {
    void *handle;
    memset(&event.type, 0xff, sizeof event.type);
    if (version == 4) event.type.in_4 = type;
    else event.type.in_5 = type;
    plugin->start(context, &handle, &event);
    return handle;
}

static void report_channels(void *context, void *handle, int64_t first) {
    int64_t begin = first + rank * 5000000, end = first + 6000000, shift = rank * 10000000000000;
    void *channels[4];
    while (now() < begin + 30000) continue;
    for (int i = 0; i < 4; i++) channels[i] = start(context, (struct event){.parent = handle, .channel = {i, shift + begin + 10000 * i}}, 64);
    while (now() < end) continue;
    for (int i = 0; i < 4; i++) {
        plugin->state(channels[i], 22, &(uint64_t){shift + end - 10000 * i});
        plugin->stop(channels[i]);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    version = atoi(argv[1]);
    const char *path = getenv("NCCL_PROFILER_PLUGIN");
    plugin = path ? dlsym(dlopen(path, RTLD_NOW), version == 4 ? "ncclProfiler_v4" : "ncclProfiler_v5") : NULL;
    void *contexts[2];
    int wanted = 0;
    for (uint64_t i = 0; plugin && i < 2; i++)
        if (version == 4) plugin->init(&contexts[i], &wanted, "name", 100 + i, 1, 2, rank, NULL);
        else plugin->init(&contexts[i], 100 + i, &wanted, "name", 1, 2, rank, NULL);
    int64_t time = now() + 100000000;
    MPI_Bcast(&time, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
    int count = (wanted & 66) == 66 ? 80 : 0;
    void *handles[80];
    for (int i = 0; i < count; i++) {
        struct event event = {.collective = {i / 4, i / 2 % 2 ? "Broadcast" : "AllReduce", .count = 250, .type = "ncclFloat32", 4}};
        plugin->stop(handles[i] = start(contexts[i % 2], event, 2));
    }
    for (int i = 0; i < count; i++) report_channels(contexts[i % 2], handles[i], time + i * 10000000l);
    for (int i = 0; plugin && i < 2; i++) plugin->finalize(contexts[i]);
    MPI_Finalize();
}
