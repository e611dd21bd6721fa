#include "devices/opencl_queues.h"

#include "core/call.h"
#include "devices/opencl_api.h"
#include "lifecycle/alone.h"
#include "lifecycle/lifecycle.h"

enum { MOST_QUEUES = 256, MOST_PROPERTIES = 32 };

/* A handle can be used again, so a new queue takes the place of one with its handle. */
static struct queue {
    word handle;
    int device;
    bool hides_profiling;
    size_t asked_bytes;
    uint64_t asked[MOST_PROPERTIES + 1];
} queues[MOST_QUEUES];
static int queue_count;
static bool busy;

static struct queue *with_handle(word handle) {
    for (int at = OBSERVE(queue_count); at--;)
        if (queues[at].handle == handle) return &queues[at];
    return NULL;
}

int find_queue(word handle) {
    const struct queue *queue = with_handle(handle);
    return queue ? queue - queues : -1;
}

int device_of_queue(int number) { return queues[number].device; }

static int device_number(word device) {
    static word devices[MAX_DEVICES];
    int number = 0;
    while (number < MAX_DEVICES - 1 && devices[number] && devices[number] != device) number++;
    devices[number] = device;
    uint64_t id[2];
    if (recording_calls && !(int)opencl[clGetDeviceInfo](device, DEVICE_UUID, sizeof id, id, NULL) && (id[0] | id[1]))
        header->devices[number] = mix(id[0], id[1]) >> 1;
    return number;
}

/* Creates a queue with the `changed` properties, which turn profiling on. It gets those that were `asked` for if that
   fails, or if there is no room to remember that profiling must be hidden from the program. */
static word create_queue(int function, word context, word device, word asked, word changed, int *error, struct queue draft) {
    if (!recording_calls) start_with_device();
    bool wanted = is_wanted() && OBSERVE(queue_count) < MOST_QUEUES / 2;
    word handle = wanted ? opencl[function](context, device, changed, error) : 0;
    if (!handle) draft.hides_profiling = false, handle = opencl[function](context, device, asked, error);
    if (!handle) return handle;
    lock(&busy);
    struct queue *queue = with_handle(handle) ?: wanted && queue_count < MOST_QUEUES ? &queues[queue_count] : NULL;
    if (queue) {
        draft.handle = handle;
        draft.device = device_number(device);
        *queue = draft;
        if (queue == &queues[queue_count]) PUBLISH(queue_count, queue_count + 1);
    }
    unlock(&busy);
    return handle;
}

word on_clCreateCommandQueue(word context, word device, uint64_t flags, int *error) {
    struct queue draft = {.hides_profiling = !(flags & PROFILING_ENABLE)};
    return create_queue(clCreateCommandQueue, context, device, flags, flags | PROFILING_ENABLE, error, draft);
}

word on_clCreateCommandQueueWithProperties(word context, word device, const uint64_t *asked, int *error) {
    struct queue draft = {0};
    uint64_t changed[MOST_PROPERTIES + 3] = {0};
    int count = 0, flags = 0;
    for (; asked && asked[count] && count < MOST_PROPERTIES; count += 2)
        if (asked[count] == QUEUE_PROPERTIES) flags = count + 1;
    if (asked && asked[count])
        return create_queue(clCreateCommandQueueWithProperties, context, device, (word)asked, (word)asked, error, draft);
    if (asked) {
        memcpy(draft.asked, asked, draft.asked_bytes = (count + 1) * sizeof *asked);
        memcpy(changed, asked, draft.asked_bytes);
    }
    if (!flags) changed[count] = QUEUE_PROPERTIES, flags = count + 1;
    draft.hides_profiling = !(changed[flags] & PROFILING_ENABLE);
    changed[flags] |= PROFILING_ENABLE;
    return create_queue(clCreateCommandQueueWithProperties, context, device, (word)asked, (word)changed, error, draft);
}

int on_clGetCommandQueueInfo(word handle, unsigned what, size_t room, void *value, size_t *size) {
    const struct queue *queue = with_handle(handle);
    bool hides = queue && queue->hides_profiling;
    if (hides && what == QUEUE_PROPERTIES_ARRAY && !(int)opencl[clGetCommandQueueInfo](handle, what, (word)0, NULL, &(size_t){0})) {
        if (value && room < queue->asked_bytes) return INVALID_VALUE;
        if (value) memcpy(value, queue->asked, queue->asked_bytes);
        if (size) *size = queue->asked_bytes;
        return 0;
    }
    int error = opencl[clGetCommandQueueInfo](handle, what, room, value, size);
    if (hides && !error && what == QUEUE_PROPERTIES && value) *(uint64_t *)value &= ~PROFILING_ENABLE;
    return error;
}

static const struct queue *queue_of(word event) {
    word handle;
    return (int)opencl[clGetEventInfo](event, EVENT_COMMAND_QUEUE, sizeof handle, &handle, NULL) ? NULL : with_handle(handle);
}

int on_clGetEventProfilingInfo(word event, unsigned what, size_t room, void *value, size_t *size) {
    const struct queue *queue = queue_of(event);
    if (queue && queue->hides_profiling) return PROFILING_INFO_NOT_AVAILABLE;
    return opencl[clGetEventProfilingInfo](event, what, room, value, size);
}
