#include "devices/spans.h"

#include "core/writer.h"
#include "lifecycle/alone.h"
#include "system/clock.h"

int (*current_device)(void);

static bool writing;

struct lane_span launch_span(int kind, const char *name, int device, int lane, int64_t bytes, int64_t launched) {
    struct label *label = find_label(LABELLED_SPANS, name, "", 2 * kind + (device == ON_HOST));
    struct lane_span span = {.bytes = bytes, .launched = launched, .ordinal = UNKNOWN_ORDINAL, .lane = lane, .awaited = UNKNOWN,
                             .label = label - other_label(LABELLED_SPANS), .device = device, .kind = kind};
    /* Label 0 stands for further kernels. */
    if (!span.label && kind != KIND_KERNEL) note(NOTE_DROPPED_SPANS);
    if (!span.label && kind != KIND_KERNEL) return span;
    ADD(label->count, 1);
    if (bytes < 0) ADD(label->bytes_read, 1);
    else ADD(label->bytes_written, bytes);
    return span;
}

void finish_span(struct lane_span span) {
    if (!recording_calls || (!span.label && span.kind != KIND_KERNEL)) return;
    if (span.start < span.launched) span.start = span.launched;
    if (span.end < span.start) span.end = span.start;
    struct label *label = other_label(LABELLED_SPANS) + span.label;
    struct table *ring = &header->labels[LABELLED_SPANS].ranges;
    lock(&writing);
    label->ticks += span.end - span.start;
    label->opens++;
    span.arrived = ticks();
    if (likely(ring->head) || make_room_for_spans()) {
        ((struct lane_span *)entries(ring))[ring->head & (ring->capacity - 1)] = span;
        PUBLISH(ring->head, ring->head + 1);
        __atomic_thread_fence(__ATOMIC_RELEASE);
    } else {
        note(NOTE_DROPPED_SPANS);
    }
    unlock(&writing);
}

void finish_host_call(int kind, const char *name, int64_t start, int awaited, struct frame caller) {
    if (!recording_calls || paused) return;
    int64_t end = ticks();
    struct lane_span span = launch_span(kind, name, ON_HOST, own_lane(), 0, 0);
    span.start = start;
    span.end = end;
    span.awaited = awaited;
    finish_span(span);
    /* The search for iterations needs events. A training step has its own. */
    if (is_main_thread && !is_training) record_alone(kind == KIND_WAIT ? CALL_device_wait : CALL_device_launch, caller);
}

int own_lane(void) {
    static int count;
    static PER_THREAD int lane;
    if (!lane && !is_main_thread) lane = MAX_TEAM + ADD(count, 1);
    return lane;
}

int64_t as_ticks(int64_t length) { return length * (header->ticks_per_second / 1e9); }
