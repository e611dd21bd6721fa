#include "process/state.h"

#include "system/clock.h"

bool recording, recording_calls, paused, threaded, is_provisional, is_without_mpi, is_training, openmp_has_other_tool;
PER_THREAD bool is_main_thread;
unsigned epoch = FIRST_EPOCH, quick_epoch = FIRST_EPOCH;

static void begin_epoch(void) {
    unsigned now = __atomic_add_fetch(&epoch, 1, __ATOMIC_RELEASE);
    PUBLISH(quick_epoch, threaded || paused || !counter_is_steady ? FIRST_EPOCH : now);
}

void set_recording(bool wanted) {
    recording = wanted;
    recording_calls = wanted && !is_provisional;
    begin_epoch();
}

/* The sum of all pauses' ends less their starts. During a pause, `ticks_paused` adds the present time for its end. */
static int64_t paused_ticks;

int64_t ticks_paused(int64_t now) { return paused_ticks + paused * now; }

void set_paused(bool wanted) {
    paused_ticks += (paused - wanted) * ticks();
    paused = wanted;
    begin_epoch();
}

void set_threaded(void) {
    threaded = true;
    begin_epoch();
}
