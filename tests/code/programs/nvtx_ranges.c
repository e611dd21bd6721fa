/* NVTX ranges that do not nest. Each lasts at least as many milliseconds as it says. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <unistd.h>

static void *end_range(void *range) { return nvtxRangeEnd(*(nvtxRangeId_t *)range), NULL; }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    nvtxRangeId_t ranges[200], handed_over = nvtxRangeStartA("thread 20");
    for (int i = 0; i < 200; i++) ranges[i] = nvtxRangeStartA("many 20");
    usleep(20000);
    for (int i = 0; i < 200; i++) nvtxRangeEnd(ranges[i]);
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &handed_over);
    pthread_join(thread, NULL);

    /* An end that comes twice must not end the range that has taken its place. */
    nvtxRangeId_t next = nvtxRangeStartA("next 20");
    nvtxRangeEnd(handed_over);

    nvtxDomainHandle_t domain = nvtxDomainCreateW(L"wide");
    nvtxEventAttributes_t named = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    for (int i = 0; i < 100000; i++) named.message.registered = nvtxDomainRegisterStringA(domain, "domain 20");
    nvtxRangePushA("default 0");
    nvtxDomainRangePushEx(domain, &named);
    nvtxRangePop();
    usleep(20000);
    nvtxDomainRangePop(domain);
    nvtxRangeEnd(next);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
