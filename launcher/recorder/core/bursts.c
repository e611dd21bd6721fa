/* Records long bursts, and chooses which of them to meter: to read the CPU clock and counters at both ends.

   A reading costs system calls, and must begin before the burst's length is known. So the earlier bursts after the
   same site decide, in two ways:

   - Each long burst earns its site one reading for each price that it lasted. A price is many times a reading's cost.
   - After any long burst, the site's next TRIALS bursts are metered even if none is earned, provided that the thread's
     allowance lasts. That grows at the same rate with the thread's time, up to SAVED_READINGS.

   The price is low while the meter has funds, which it has at first and while the thread often loses its core. A thread
   that keeps its core has little to show. A burst that then turns out long still gets its CPU time, from one late reading. */
#include "core/bursts.h"

#include "process/cpu_time.h"

/* In a reading's cost. The shortest burst with a late reading, which costs a third as much, is given in the same way. */
enum { LOW_PRICE = 100, HIGH_PRICE = 8000, SHORTEST_READ_LATE = 1200 };
enum { MOST_EARNED = 255, TRIALS = 8, SAVED_READINGS = 64 };

/* A long gap after this many failed polls in a row is an interruption of a waiting thread, and does not end its wait. */
enum { POLLS_OF_A_WAIT = 8 };

int64_t long_burst, reading_ticks;

static int64_t price_of_reading(const struct writer *writer) {
    return (has_funds(&writer->meter) ? LOW_PRICE : HIGH_PRICE) * reading_ticks + 1;
}

static void earn_credit(struct writer *writer, int64_t start, int64_t end) {
    struct site_state *site = &writer->sites[writer->last_site];
    int64_t price = price_of_reading(writer);
    /* Most bursts are far shorter than the high price. They earn as often as a multiple of it falls within them. */
    int64_t earned = site->earned + (has_funds(&writer->meter) ? (end - start) / price : end / price - start / price);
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
    if (writer->metered_from == writer->last_end) {
        read_meter(&writer->meter, burst);
    } else if (end - burst->start > SHORTEST_READ_LATE * reading_ticks && !has_funds(&writer->meter)) {
        writer->shared->late_readings++;
        read_meter_late(&writer->meter, burst);
    }
    if (!waiting && !burst->slept) stop_polling(writer);
    PUBLISH(ring->head, ring->head + 1);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    static int64_t others_due;
    if (is_main_thread && unlikely(end > others_due)) {
        others_due = end + header->ticks_per_second;
        read_other_cpu();
    }
    if (!writer->hidden) earn_credit(writer, burst->start, end);
}

static bool draw_allowance(struct writer *writer) {
    int64_t price = price_of_reading(writer), oldest = writer->last_end - SAVED_READINGS * price;
    if (writer->spent_until < oldest) writer->spent_until = oldest;
    if (writer->spent_until + price > writer->last_end) return false;
    writer->spent_until += price;
    return true;
}

void begin_metering(struct writer *writer) {
    writer->metered_from = writer->last_end;
    writer->shared->readings++;
    if (has_funds(&writer->meter)) writer->meter.spent += reading_ticks;
    start_meter(&writer->meter);
}

__attribute__((noinline)) void consider_metering(struct writer *writer) {
    struct site_state *site = &writer->sites[writer->last_site];
    if (site->trials) site->trials--;
    if (site->earned) site->earned--;
    else if (!draw_allowance(writer)) return;
    begin_metering(writer);
}
