/* In each step, rank 0 works for 1 ms and rank 1 for 2 ms before a barrier, and then both for 1 ms. So the marks
   around the first part have an efficiency of 0.75, and the others of 1.   marks STEPS NAME
   Each rank prints its number and its own timers. */
#include <dlfcn.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

static void work(double ms) { for (double end = MPI_Wtime() + ms / 1e3; MPI_Wtime() < end;) continue; }

int main(int argc, char **argv) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("own");
    nvtxEventAttributes_t registered = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    int rank;
    double around = 0, within = 0, waited = 0, second_part = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* As Kokkos finds its tool. */
    void *tool = dlopen(getenv("KOKKOS_TOOLS_LIBS"), RTLD_NOW | RTLD_GLOBAL);
    void (*push)(const char *) = dlsym(tool, "kokkosp_push_profile_region");
    void (*pop)(void) = dlsym(tool, "kokkosp_pop_profile_region");
    double start = MPI_Wtime();
    for (int i = atoi(argv[1]); i; i--) {
        around -= MPI_Wtime();
        nvtxRangePushA(argv[2]);
        push("kokkos");
        MPI_Pcontrol(1, "pcontrol");
        double began = MPI_Wtime();
        work(1 + rank);
        double worked = MPI_Wtime();
        MPI_Barrier(MPI_COMM_WORLD);
        double ended = MPI_Wtime();
        within += ended - began;
        waited += ended - worked;
        MPI_Pcontrol(-1, "pcontrol");
        pop();
        nvtxRangeId_t overlapping = nvtxRangeStartW(L"wide \u00e9\u4e16");
        nvtxDomainRangePushEx(domain, &registered);
        nvtxRangePop();
        around += began = MPI_Wtime();
        work(1);
        second_part += MPI_Wtime() - began;
        nvtxRangeEnd(overlapping);
        nvtxDomainRangePop(domain);
    }
    MPI_Pcontrol(1, (void *)8);
    double whole = MPI_Wtime() - start;
    MPI_Finalize();
    printf("%d %f %f %f %f %f\n", rank, around, within, waited, second_part, whole);
}
