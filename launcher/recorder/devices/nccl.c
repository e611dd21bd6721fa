/* NCCL's profiler plugin, versions 4 and 5. They differ in `init`, and in the width of an event's type. */
#include "devices/nccl.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/sites.h"
#include "devices/spans.h"
#include "lifecycle/alone.h"
#include "lifecycle/lifecycle.h"
#include "process/state.h"
#include "system/clock.h"

enum { COLLECTIVE = 1 << 1, TO_PEER = 1 << 2, CHANNEL = 1 << 6, CHANNEL_STOP = 22, FIRST_LANE = 1 << 20 };

/* By so much, in parts of a million, the GPU's timer may fall behind ours. */
enum { MOST_DRIFT = 50 };

struct description {
    word type;
    struct operation *parent;
    int rank;
    union {
        struct { uint64_t number; const char *function; word buffers[2]; size_t count; int root; const char *type; uint8_t channels; } collective;
        struct { const char *function; word buffer; const char *type; size_t count; int peer; uint8_t channels; } to_peer;
        struct { uint8_t id; uint64_t time; } channel;
    };
};

struct communicator_state {
    uint64_t id;
    int size, lane, device;
    int64_t offset, offset_at; /* of our nanoseconds from the GPU's */
};

/* A collective, a send or a receive. NCCL reports its channels later, from another thread. The handle that we give
   for a channel is the operation's address plus one, which tells the two apart. */
static struct operation {
    struct lane_span span;
    struct communicator_state *on;
    int64_t first, last;
    int channels;
} operations[4096];

bool follows_nccl;

static int begin(void **context, int *events, uint64_t id, int size) {
    static struct communicator_state communicators[1024];
    static unsigned count;
    if (!recording_calls) start_with_device();
    unsigned number = ADD(count, 1);
    *context = NULL;
    if (!is_wanted()) return 0;
    if (number >= LENGTH(communicators)) return note(NOTE_DROPPED_SPANS), 0;
    communicators[number] = (struct communicator_state){id, size, FIRST_LANE + number, .device = current_device ? current_device() : ON_HOST};
    *context = &communicators[number];
    *events = COLLECTIVE | TO_PEER | CHANNEL;
    follows_nccl = true;
    return 0;
}

static int init_4(void **context, int *events, const char *name, uint64_t id, int hosts, int size) {
    (void)name, (void)hosts;
    return begin(context, events, id, size);
}

static int init_5(void **context, uint64_t id, int *events, const char *name, int hosts, int size) {
    (void)name, (void)hosts;
    return begin(context, events, id, size);
}

/* A type's name has its bits, as in ncclBfloat16 and ncclFloat8e4m3. */
static int64_t bytes_of(const char *type, size_t count) {
    int bits = type ? atoi(type + strcspn(type, "0123456789")) : 0;
    return bits ? (int64_t)count * bits / 8 : UNKNOWN;
}

/* AllReduce is nccl:all_reduce. */
static struct operation *launch(struct communicator_state *on, const char *function, int64_t bytes, int channels) {
    static unsigned count;
    char name[64] = "nccl:", *end = name + strlen(name);
    for (const char *letter = strcmp(function, "AlltoAll") ? function : "AllToAll"; *letter && end < name + sizeof name - 2; letter++) {
        if (isupper(*letter) && end[-1] != ':') *end++ = '_';
        *end++ = tolower(*letter);
    }
    struct operation *operation = &operations[ADD(count, 1) % LENGTH(operations)];
    *operation = (struct operation){launch_span(KIND_COLLECTIVE, name, on->device, on->lane, bytes, ticks()), on, INT64_MAX, 0, channels};
    if (is_main_thread && !is_training && !current_device) record_alone(CALL_device_launch, (struct frame){.pc = FROM_PYTHON});
    return operation;
}

/* Estimates our clock's offset from the GPU's, and returns the present on the GPU's clock. NCCL reports a time only
   after it has passed, so the smallest difference so far is the best estimate. */
static int64_t compare_clocks(struct communicator_state *on, int64_t reported) {
    int64_t now = nanoseconds(CLOCK_MONOTONIC_RAW), drifted = on->offset + (now - on->offset_at) * MOST_DRIFT / 1000000;
    if (!on->offset_at || now - reported < drifted) on->offset = now - reported, on->offset_at = now;
    return now - on->offset;
}

static int start_event(struct communicator_state *on, void **handle, const struct description *event) {
    KEEP_ERRNO;
    uint8_t type = event->type;
    *handle = NULL;
    if (!on || !recording_calls || paused) return 0;
    if (type == COLLECTIVE && event->collective.function) {
        struct operation *operation = *handle =
            launch(on, event->collective.function, bytes_of(event->collective.type, event->collective.count), event->collective.channels);
        /* NCCL counts each function by itself. */
        operation->span.group = mix_text(on->id, event->collective.function) >> 1;
        operation->span.ordinal = event->collective.number & INT32_MAX;
        operation->span.members = on->size;
    } else if (type == TO_PEER && event->to_peer.function) {
        *handle = launch(on, event->to_peer.function, bytes_of(event->to_peer.type, event->to_peer.count), event->to_peer.channels);
    } else if (type == CHANNEL && (word)event->parent - (word)operations < sizeof operations) {
        if ((int64_t)event->channel.time < event->parent->first) event->parent->first = event->channel.time;
        compare_clocks(event->parent->on, event->channel.time);
        *handle = (char *)event->parent + 1;
    }
    return 0;
}

static int record_state(char *handle, int state, const int64_t *time) {
    if (!((word)handle & 1) || state != CHANNEL_STOP || !time || !recording_calls) return 0;
    struct operation *operation = (struct operation *)(handle - 1);
    if (*time > operation->last) operation->last = *time;
    int64_t now = compare_clocks(operation->on, *time);
    if (--operation->channels) return 0;
    operation->span.start = ticks() - as_ticks(now - operation->first);
    operation->span.end = operation->span.start + as_ticks(operation->last - operation->first);
    finish_span(operation->span);
    return 0;
}

/* A collective's stop means only that it was enqueued. */
static int ignore(void) { return 0; }

struct plugin {
    const char *name;
    void *init, *start_event, *stop_event, *record_state, *finalize;
};

EXPORT const struct plugin ncclProfiler_v4 = {"onlinetrace", init_4, start_event, ignore, record_state, ignore};
EXPORT const struct plugin ncclProfiler_v5 = {"onlinetrace", init_5, start_event, ignore, record_state, ignore};
