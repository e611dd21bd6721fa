/* The part of OpenCL that we use. The build needs none of its headers. */
#pragma once

#include "system/base.h"

enum {
    INVALID_VALUE = -30, COMPLETE = 0, PROFILING_ENABLE = 2, QUEUE_PROPERTIES = 0x1093,
    QUEUE_PROPERTIES_ARRAY = 0x1098, KERNEL_FUNCTION_NAME = 0x1190, EVENT_COMMAND_QUEUE = 0x11d0, DEVICE_UUID = 0x106a,
    COMMAND_QUEUED = 0x1280, COMMAND_START = 0x1282, COMMAND_END = 0x1283, PROFILING_INFO_NOT_AVAILABLE = -7,
    LAYER_API_VERSION = 0x4240, LAYER_VERSION = 100,
    MOST_ENTRIES = 256, MOST_WORDS = 14,
};

/* Each function, and its place in the loader's table. */
#define USED(X) \
    X(clGetDeviceInfo, 3) X(clGetKernelInfo, 39) X(clGetEventInfo, 42) X(clRetainEvent, 43) X(clReleaseEvent, 44) \
    X(clSetEventCallback, 81)
#define WRAPPED(X) \
    X(clCreateCommandQueue, 9) X(clGetCommandQueueInfo, 12) X(clWaitForEvents, 41) X(clGetEventProfilingInfo, 45) \
    X(clFinish, 47) X(clCreateCommandQueueWithProperties, 123)
/* After the place: its number of arguments; the positions of the arguments that give its event, whether it blocks, its
   bytes and its region (0 for none); and the name of its span (NULL for a kernel). */
#define COMMANDS(X) \
    X(clEnqueueNDRangeKernel, 59, 9, 8, 0, 0, 0, NULL) \
    X(clEnqueueTask, 60, 5, 4, 0, 0, 0, NULL) \
    X(clEnqueueReadBuffer, 48, 9, 8, 2, 4, 0, "read buffer") \
    X(clEnqueueWriteBuffer, 49, 9, 8, 2, 4, 0, "write buffer") \
    X(clEnqueueCopyBuffer, 50, 9, 8, 0, 5, 0, "copy buffer") \
    X(clEnqueueReadImage, 51, 11, 10, 2, 0, 0, "read image") \
    X(clEnqueueWriteImage, 52, 11, 10, 2, 0, 0, "write image") \
    X(clEnqueueCopyImage, 53, 9, 8, 0, 0, 0, "copy image") \
    X(clEnqueueCopyImageToBuffer, 54, 9, 8, 0, 0, 0, "copy image") \
    X(clEnqueueCopyBufferToImage, 55, 9, 8, 0, 0, 0, "copy image") \
    X(clEnqueueMapBuffer, 56, 10, 8, 2, 5, 0, "map buffer") \
    X(clEnqueueMapImage, 57, 12, 10, 2, 0, 0, "map image") \
    X(clEnqueueUnmapMemObject, 58, 6, 5, 0, 0, 0, "unmap") \
    X(clEnqueueReadBufferRect, 86, 14, 13, 2, 0, 5, "read buffer") \
    X(clEnqueueWriteBufferRect, 87, 14, 13, 2, 0, 5, "write buffer") \
    X(clEnqueueCopyBufferRect, 88, 13, 12, 0, 0, 5, "copy buffer") \
    X(clEnqueueFillBuffer, 102, 9, 8, 0, 5, 0, "fill buffer") \
    X(clEnqueueFillImage, 103, 8, 7, 0, 0, 0, "fill image") \
    X(clEnqueueMigrateMemObjects, 104, 7, 6, 0, 0, 0, "migrate") \
    X(clEnqueueSVMMemcpy, 129, 8, 7, 1, 4, 0, "copy shared memory") \
    X(clEnqueueSVMMemFill, 130, 8, 7, 0, 4, 0, "fill shared memory") \
    X(clEnqueueSVMMap, 131, 8, 7, 1, 4, 0, "map shared memory") \
    X(clEnqueueSVMUnmap, 132, 5, 4, 0, 0, 0, "unmap")

#define NUMBER(name, place, ...) name = place,
enum { USED(NUMBER) WRAPPED(NUMBER) COMMANDS(NUMBER) };

/* The functions below us, by their places. */
extern word (*opencl[MOST_ENTRIES])(word, ...);
