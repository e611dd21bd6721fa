/* Preloaded, it prints how many kernels and copies a program enqueued. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static int kernels, copies;

#define COUNT(name, counter)                                                           \
    int name(long a, long b, long c, long d, long e, long f, long g, long h, long i) { \
        int (*real)(long, ...) = dlsym(RTLD_NEXT, #name);                              \
        int error = real(a, b, c, d, e, f, g, h, i);                                   \
        counter += !error;                                                             \
        return error;                                                                  \
    }
COUNT(clEnqueueNDRangeKernel, kernels)
COUNT(clEnqueueReadBuffer, copies)
COUNT(clEnqueueWriteBuffer, copies)
COUNT(clEnqueueCopyBuffer, copies)

__attribute__((destructor)) static void print(void) {
    if (kernels) fprintf(stderr, "%d %d\n", kernels, copies);
}
