/* CUDA's kernels and copies from CUPTI's records, and the host's calls from its callbacks. The build needs no CUDA:
   the numbers and offsets here are alike in 11.8, 12 and 13. */
#include <dlfcn.h>
#include <stdlib.h>

#include "core/sites.h"
#include "devices/nccl.h"
#include "devices/spans.h"
#include "lifecycle/alone.h"
#include "lifecycle/lifecycle.h"
#include "lifecycle/stopping.h"
#include "process/state.h"
#include "system/clock.h"
#include "system/objects.h"

enum {
    MEMCPY = 1, MEMSET = 2, CONCURRENT_KERNEL = 10, DRIVER_API = 1, RUNTIME_API = 2, API_ENTER = 0, FLUSH_FORCED = 1,
    MOST_CALLBACKS = 2048, BUFFER_BYTES = 1 << 18, FLUSH_MS = 50, LAUNCH_BITS = 16, LONGEST_NAME = 200,
};

struct copy_record {
    uint32_t kind;
    uint8_t direction;
    uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
};

struct kernel_record {
    uint32_t kind, unused[3];
    uint64_t start, end, completed;
    uint32_t device, context, stream, others[10], correlation;
    uint64_t grid;
    const char *name;
};

struct api_call {
    uint32_t site;
    const char *function;
    word others[6];
    uint32_t correlation;
};

#define FUNCTIONS(X)                                                                                    \
    X(GetVersion) X(Subscribe) X(Unsubscribe) X(GetCallbackName) X(EnableCallback) X(GetTimestamp)      \
    X(ActivityRegisterCallbacks) X(ActivityEnable) X(ActivityDisable) X(ActivityGetNextRecord)          \
    X(ActivityGetNumDroppedRecords) X(ActivityFlushAll) X(ActivityFlushPeriod)
#define DECLARE(name) int (*name)(word, ...);
static struct { FUNCTIONS(DECLARE) } cupti;

static const int kinds[] = {CONCURRENT_KERNEL, MEMCPY, MEMSET};
static word subscriber;

/* By correlation id. A graph's launch has one id and many spans. */
static struct launch {
    uint32_t correlation;
    int64_t time;
} launches[1 << LAUNCH_BITS];

static void add_span(int kind, const char *name, uint32_t device, uint32_t stream, int64_t bytes, uint32_t correlation,
                     const uint64_t times[2], const int64_t now[2]) {
    const struct launch *launch = &launches[correlation % LENGTH(launches)];
    struct lane_span span = launch_span(kind, name, device % MAX_DEVICES, stream & INT32_MAX, bytes,
                                        launch->correlation == correlation ? launch->time : 0);
    if (!times[0] || !times[1]) return;
    span.start = now[0] - as_ticks(now[1] - times[0]);
    span.end = span.start + as_ticks(times[1] - times[0]);
    finish_span(span);
}

static void add_kernel(const struct kernel_record *kernel, const int64_t now[2]) {
    char name[LONGEST_NAME + 1] = "";
    strncat(name, kernel->name ?: "(no name)", LONGEST_NAME);
    bool is_nccls = strstr(name, "ncclKernel") || strstr(name, "ncclDevKernel");
    if (is_nccls && follows_nccl) return;
    add_span(is_nccls ? KIND_COLLECTIVE : KIND_KERNEL, is_nccls ? "nccl:unknown" : name, kernel->device, kernel->stream, UNKNOWN,
             kernel->correlation, (uint64_t[]){kernel->start, kernel->end}, now);
}

static void add_copy(const struct copy_record *copy, const int64_t now[2]) {
    const char *name = copy->kind == MEMSET ? "fill" : copy->direction == 1 ? "copy to device" : copy->direction == 2 ? "copy to host" : "copy";
    add_span(KIND_COPY, name, copy->device, copy->stream, copy->bytes, copy->correlation, (uint64_t[]){copy->start, copy->end}, now);
}

static void give_buffer(void **buffer, size_t *bytes, size_t *most_records) {
    *bytes = (*buffer = malloc(BUFFER_BYTES)) ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(word context, uint32_t stream, void *buffer, size_t bytes, size_t valid) {
    (void)bytes;
    int64_t now[2] = {ticks()};
    size_t dropped = 0;
    cupti.GetTimestamp((word)&now[1]);
    for (const uint32_t *record = NULL; recording_calls && !paused && !cupti.ActivityGetNextRecord((word)buffer, valid, &record);)
        if (*record == CONCURRENT_KERNEL) add_kernel((const void *)record, now);
        else if (*record == MEMCPY || *record == MEMSET) add_copy((const void *)record, now);
    if (!cupti.ActivityGetNumDroppedRecords(context, stream, &dropped) && dropped) note(NOTE_DROPPED_SPANS);
    free(buffer);
}

/* Ranks may know one device by different numbers. */
static COLD void identify_devices(void) {
    int (*get_uuid)(void *, int) = next_symbol("cuDeviceGetUuid");
    uint64_t id[2];
    for (int device = 0; get_uuid && device < MAX_DEVICES && !get_uuid(id, device); device++)
        header->devices[device] = mix(id[0], id[1]) >> 1;
}

static bool is_wait(const char *name) { return strstr(name, "Synchronize") || (strstr(name, "Memcpy") && !strstr(name, "Async")); }

/* The runtime calls the driver, and only the outer call counts. */
static void on_call(void *unused, int domain, uint32_t id, const struct api_call *call) {
    static PER_THREAD int depth;
    static PER_THREAD int64_t start;
    static bool identified;
    (void)unused, (void)domain, (void)id;
    KEEP_ERRNO;
    if (call->site == API_ENTER) {
        if (!recording_calls) start_with_device();
        if (!depth++) start = recording_calls ? ticks() : 0;
        if (start) launches[call->correlation % LENGTH(launches)] = (struct launch){call->correlation, ticks()};
    } else if (depth && !--depth && start && recording_calls) {
        bool for_all = strstr(call->function, "DeviceSync") || strstr(call->function, "CtxSync");
        finish_host_call(is_wait(call->function) ? KIND_WAIT : KIND_RUNTIME, call->function, start,
                         for_all ? EVERY_LANE : UNKNOWN, (struct frame){.pc = FROM_PYTHON});
        if (try_lock(&identified)) identify_devices();
    }
}

static void enable_callbacks(int domain) {
    static const char *const wanted[] = {"Launch", "Memcpy", "Memset", "Synchronize"};
    const char *name;
    for (int id = 1; id < MOST_CALLBACKS; id++)
        for (size_t i = 0; i < LENGTH(wanted); i++)
            if (!cupti.GetCallbackName(domain, id, &name) && strstr(name, wanted[i])) cupti.EnableCallback(1, subscriber, domain, id);
}

static int device_of_context(void) {
    static int (*get_device)(int *);
    int device = 0;
    if (get_device || (get_device = next_symbol("cuCtxGetDevice"))) get_device(&device);
    return device % MAX_DEVICES;
}

static void flush(void) { cupti.ActivityFlushAll(FLUSH_FORCED); }

/* CUDA is gone by the time that destructors run. */
static void flush_at_exit(void) {
    if (recording_calls && flush_spans) flush();
    flush_spans = NULL;
}

/* CUPTI takes one subscriber, so we leave when another comes, such as PyTorch's profiler. */
static int subscribe_other(word handle, word callback, word data) {
    if (subscriber) {
        for (size_t i = 0; i < LENGTH(kinds); i++) cupti.ActivityDisable(kinds[i]);
        flush();
        cupti.Unsubscribe(subscriber);
        subscriber = 0;
        flush_spans = NULL;
        current_device = NULL;
        note(NOTE_NO_CUPTI);
    }
    return cupti.Subscribe(handle, callback, data);
}

static word redirect(const char *name, bool weak, word value) {
    (void)weak;
    return strcmp(name, "cuptiSubscribe") ? value : (word)subscribe_other;
}

static bool find_cupti(void) {
    static const char *const libraries[] = {"libcupti.so", "libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8"};
    for (size_t i = 0; i < LENGTH(libraries) && !next_symbol("cuptiSubscribe"); i++)
        if (!dlopen(libraries[i], RTLD_LAZY)) dlerror();
    uint32_t version;
#define FIND(name) &&(cupti.name = next_symbol("cupti" #name))
    /* 18 is CUDA 11.8's. From 13 on, the number is the toolkit's. */
    return true FUNCTIONS(FIND) && !cupti.GetVersion((word)&version) && ((version >= 18 && version < 100) || version / 10000 == 13);
}

EXPORT int InitializeInjection(void) {
    KEEP_ERRNO;
    if (subscriber || !is_wanted()) return 1;
    if (!recording_calls) start_with_device();
    if (!find_cupti() || cupti.Subscribe((word)&subscriber, on_call, NULL)) return subscriber = 0, note(NOTE_NO_CUPTI), 1;
    enable_callbacks(DRIVER_API);
    enable_callbacks(RUNTIME_API);
    int error = cupti.ActivityRegisterCallbacks((word)give_buffer, take_buffer);
    for (size_t i = 0; i < LENGTH(kinds); i++) error = error ?: cupti.ActivityEnable(kinds[i]);
    if (error) note(NOTE_NO_CUPTI);
    cupti.ActivityFlushPeriod(FLUSH_MS);
    rebind_all("cuptiSubscribe", redirect);
    current_device = device_of_context;
    flush_spans = flush;
    atexit(flush_at_exit);
    return 1;
}
