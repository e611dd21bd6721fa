/* Records long bursts, and chooses which of them to meter: to read the CPU clock and counters at both ends.

   A reading costs system calls, and must begin before the burst's length is known. So the earlier bursts after the
   same site decide, in two ways that each cost at most 1% of the time:

   - Each long burst earns its site one reading for every TIME_PER_READING times a reading's cost that it lasted.
   - After any long burst, the site's next TRIALS bursts are metered even if none is earned, provided that the thread's
     allowance lasts. That grows at the same rate with the thread's time, up to SAVED_READINGS. */
#include "core/bursts.h"

#include "process/cpu_time.h"

enum { TIME_PER_READING = 100, MOST_EARNED = 255, TRIALS = 8, SAVED_READINGS = 64 };

/* A long gap after this many failed polls in a row is an interruption of a waiting thread, and does not end its wait. */
enum { POLLS_OF_A_WAIT = 8 };

int64_t long_burst, reading_ticks;

static void earn_credit(struct site_state *site, int64_t length) {
    int64_t earned = site->earned + length / (TIME_PER_READING * reading_ticks + 1);
    site->earned = earned < MOST_EARNED ? earned : MOST_EARNED;
    site->trials = TRIALS;
}

__attribute__((noinline)) void record_burst(struct writer *writer, int64_t end, int site) {
    struct table *ring = &writer->shared->bursts;
    bool waiting = writer->folding && writer->slot->count >= POLLS_OF_A_WAIT;
    end_fold(writer);
    struct burst *burst = &writer->bursts[ring->head & (ring->capacity - 1)];
    *burst = (struct burst){.start = writer->last_end, .end = end, .cpu = UNKNOWN_CPU, .event = writer->head,
                            .previous = writer->last_site, .site = site};
    if (writer->io_from == writer->last_end) burst->io = writer->io_ticks;
    for (int i = 0; i < MAX_COUNTERS; i++) burst->counters[i] = UNKNOWN_COUNTER;
    if (writer->metered_from == writer->last_end) read_meter(&writer->meter, burst);
    if (!waiting && !burst->slept) stop_polling(writer);
    PUBLISH(ring->head, ring->head + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    static int64_t others_due;
    if (is_main_thread && unlikely(end > others_due)) {
        others_due = end + header->ticks_per_second;
        read_other_cpu();
    }
    if (!writer->hidden) earn_credit(&writer->sites[writer->last_site], end - burst->start);
}

static bool draw_allowance(struct writer *writer) {
    int64_t price = TIME_PER_READING * reading_ticks, oldest = writer->last_end - SAVED_READINGS * price;
    if (writer->spent_until < oldest) writer->spent_until = oldest;
    if (writer->spent_until + price > writer->last_end) return false;
    writer->spent_until += price;
    return true;
}

void begin_metering(struct writer *writer) {
    writer->metered_from = writer->last_end;
    writer->shared->readings++;
    start_meter(&writer->meter);
}

__attribute__((noinline)) void consider_metering(struct writer *writer) {
    struct site_state *site = &writer->sites[writer->last_site];
    if (site->trials) site->trials--;
    if (site->earned) site->earned--;
    else if (!draw_allowance(writer)) return;
    begin_metering(writer);
}
