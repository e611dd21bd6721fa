/* A stand-in for libcupti and the driver, built against NVIDIA's headers. It delivers scripted records. */
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *const names[] = {"", "cudaLaunchKernel_v7000", "cudaDeviceSynchronize_v3020", "cudaMalloc_v3020"};
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static char enabled[4], kinds[256];
static int count, correlation;
static union record { CUpti_ActivityKernel9 kernel; CUpti_ActivityMemcpy6 copy; } records[64];

static int is(const char *scenario) { return !strcmp(getenv("SCENARIO"), scenario); }

CUptiResult cuptiGetVersion(uint32_t *version) { return *version = is("future") ? 140000 : CUPTI_API_VERSION, 0; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data) {
    if (callback || is("taken")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return *handle = (void *)&callback, callback = function, 0;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return callback = NULL, memset(enabled, 0, sizeof enabled), 0; }
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    return domain == CUPTI_CB_DOMAIN_RUNTIME_API && id < 4 ? *name = names[id], 0 : CUPTI_ERROR_INVALID_PARAMETER;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return enabled[id] = on, 0;
}
CUptiResult cuptiGetTimestamp(uint64_t *time) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return *time = now.tv_sec * 1000000000ul + now.tv_nsec, 0;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b) {
    return request = a, complete = b, 0;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (kind == CUPTI_ACTIVITY_KIND_KERNEL) abort(); /* it would serialise the kernels */
    return kinds[kind] = 1, 0;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return kinds[kind] = 0; }
CUptiResult cuptiActivityFlushPeriod(uint32_t time) { return 0; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) { return *dropped = is("dropped"), 0; }
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    *record = (void *)(*record ? (uint8_t *)*record + sizeof *records : buffer);
    return (uint8_t *)*record < buffer + valid ? 0 : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    uint8_t *buffer;
    size_t size, most;
    request(&buffer, &size, &most);
    for (int i = 0; i < count; i++) ((union record *)buffer)[i] = records[is("shuffled") ? i * 7 % count : i];
    complete(NULL, 0, buffer, size, count * sizeof *records);
    return count = 0;
}

/* Every rank sees two devices, but rank 1 numbers them the other way round. */
CUresult cuDeviceGetUuid(CUuuid *id, CUdevice device) {
    memset(id, 1 + (device ^ atoi(getenv("SWAP") ?: "0")), sizeof *id);
    return device > 1;
}

void start_driver(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    if (path) ((int (*)(void))dlsym(dlopen(path, RTLD_NOW), "InitializeInjection"))();
}

static void call(int id, const char *name, long nanoseconds) {
    CUpti_CallbackData data = {.functionName = name, .correlationId = ++correlation};
    if (enabled[id]) data.callbackSite = CUPTI_API_ENTER, callback(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
    if (nanoseconds) nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
    if (enabled[id]) data.callbackSite = CUPTI_API_EXIT, callback(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, id, &data);
}

/* A copy if it has no name. */
void launch(const char *name, int device, uint64_t start, uint64_t end) {
    call(1, "cudaLaunchKernel", 0);
    if (name && kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL])
        records[count++].kernel = (CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .start = start, .end = end,
                                                          .deviceId = device, .streamId = 7 + device, .correlationId = correlation, .name = name};
    if (!name && kinds[CUPTI_ACTIVITY_KIND_MEMCPY])
        records[count++].copy = (CUpti_ActivityMemcpy6){.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                                                        .bytes = 4096, .start = start, .end = end, .deviceId = device, .streamId = 7 + device,
                                                        .correlationId = correlation};
}

void synchronise(uint64_t until) {
    uint64_t now;
    cuptiGetTimestamp(&now);
    call(2, "cudaDeviceSynchronize", until > now ? until - now : 0);
}
