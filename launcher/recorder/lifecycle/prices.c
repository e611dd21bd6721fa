#include "lifecycle/prices.h"

#include "mpi/behaviours.h"
#include "process/memory.h"

enum { ROUNDS = 5, CALLS_A_ROUND = 64, READINGS_A_ROUND = 4 };

static int do_nothing(void) { return 0; }

/* A whole recorded receive, with no MPI behind it. Its tag is one that no message has. */
static __attribute__((flatten)) void rehearse_call(struct writer *hidden) {
    static const struct function receive = {.classic = CALL_Recv, .arity = 7, .form = BLOCKING};
    struct call call = {.args = ARGUMENTS(0, 0), .function = &receive, .real = &(void *){do_nothing}, .start = ticks()};
    enter_at(&call, hidden, &(struct route){.edge = &(struct edge){0}});
    on_receive(&call, abi.self, 0, INT32_MIN, NULL);
}

static void rehearse_reading(struct writer *writer) {
    struct burst burst = {0};
    start_meter(&writer->meter);
    read_meter(&writer->meter, &burst);
}

/* The best round is the one that nothing interrupted. */
static double price(void (*rehearse)(struct writer *), struct writer *writer, int repeats) {
    int64_t best = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = ticks();
        for (int i = 0; i < repeats; i++) rehearse(writer);
        int64_t taken = ticks() - start;
        if (taken < best) best = taken;
    }
    return best / header->ticks_per_second / repeats;
}

void time_prices(struct writer *writer) {
    struct writer *hidden = this_thread.writers[1] = claim_writer(true);
    if (hidden && !is_without_mpi) header->call_seconds = price(rehearse_call, hidden, CALLS_A_ROUND);
    header->reading_seconds = price(rehearse_reading, writer, READINGS_A_ROUND);
    reading_ticks = header->reading_seconds * header->ticks_per_second;
}
