/* OpenCL with known answers. It prints what its own events and clock measured, as JSON.

   Without arguments: 100 kernels and 100 copies of 1 MB, on a queue without profiling.
   KERNEL HOST STEPS [MORE]: each step launches and flushes a kernel of KERNEL ms, sleeps HOST ms, and finishes.
   With MPI it then has an all-reduce, and each rank's kernel is MORE ms longer than the one before. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#define CHECK(call) if ((error = (call))) exit((fprintf(stderr, "line %d: %d\n", __LINE__, error), 1))

/* The second kernel's length is by the clock, so that it does not depend on the processor. */
static const char *source = "kernel void add_one(global int *a) { a[get_global_id(0)]++; }"
                            "long now(void) __asm(\"llvm.readcyclecounter\");"
                            "kernel void spin(long cycles) { for (long end = now() + cycles; now() < end;); }";
static cl_int error;
static cl_device_id device;
static cl_context context;
static double launching;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void count(cl_kernel kernel) {
    enum { BYTES = 1000000 };
    static int numbers[BYTES / sizeof(int)];
    size_t items = BYTES / sizeof(int), size;
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &error);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, numbers, &error);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    cl_event event;
    for (int i = 0; i < 100; i++) {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, i ? NULL : &event));
        CHECK(clEnqueueReadBuffer(queue, buffer, i % 2, 0, BYTES, numbers, 0, NULL, NULL));
    }
    cl_ulong flags, time;
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    printf("{\"last\": %d, \"flags\": %d, \"properties\": %zu, \"profiling\": %d, \"mistake\": %d}\n", numbers[items - 1],
           (int)flags, size, clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL),
           clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES, BYTES, numbers, 0, NULL, NULL));
}

static double launch(cl_command_queue queue, cl_kernel kernel, cl_long cycles, double host, double *waited) {
    cl_event event;
    cl_ulong start, end;
    CHECK(clSetKernelArg(kernel, 0, sizeof cycles, &cycles));
    launching -= now();
    CHECK(clEnqueueTask(queue, kernel, 0, NULL, &event));
    CHECK(clFlush(queue));
    launching += now();
    if (host) nanosleep(&(struct timespec){0, host * 1e6}, NULL);
    *waited -= now();
    CHECK(clFinish(queue));
    *waited += now();
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    CHECK(clReleaseEvent(event));
    return (end - start) * 1e-9;
}

/* PoCL's threads share the host's cores, and inherit this policy. Like a real device, they then never hold up the host.
   But on a busy machine they would never run, so with EQUAL_DEVICE set they keep the usual policy. */
static void *open_device(void *unused) {
    cl_platform_id platform;
    if (!getenv("EQUAL_DEVICE")) sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    return unused;
}

int main(int argc, char **argv) {
    int rank = 0;
    pthread_t opener;
    pthread_create(&opener, NULL, open_device, NULL);
    pthread_join(opener, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, argc > 3 ? "spin" : "add_one", &error);
    if (argc <= 3) return count(kernel), 0;

    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
    /* The host reads the kernel's counter to find its rate, as other work on the core can stretch a kernel. */
    double waited = 0, busy = 0, first_time = now(), first_cycle = __rdtsc();
    for (int i = 0; i < 5; i++) busy += launch(queue, kernel, 20000000, 0, &waited);
    double rate = (__rdtsc() - first_cycle) / (now() - first_time);
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    double began = now(), length = atof(argv[1]) + rank * (argc > 4 ? atof(argv[4]) : 0);
    for (int step = atoi(argv[3]); step--;) {
        busy += launch(queue, kernel, length * 1e-3 * rate, atof(argv[2]), &waited);
#ifdef WITH_MPI
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#endif
    }
    if (!rank) printf("{\"loop\": %f, \"busy\": %f, \"waited\": %f, \"launching\": %f}\n", now() - began, busy, waited, launching);
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
