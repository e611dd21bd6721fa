/* OpenCL's queues. Each gets the flag for profiling, which stays hidden from a program that did not ask for it. */
#pragma once

#include "system/base.h"

/* Its number, which is its lane, or -1 if we do not follow it. */
int find_queue(word handle);

int device_of_queue(int number);

word on_clCreateCommandQueue(word context, word device, uint64_t flags, int *error);
word on_clCreateCommandQueueWithProperties(word context, word device, const uint64_t *asked, int *error);
int on_clGetCommandQueueInfo(word handle, unsigned what, size_t room, void *value, size_t *size);
int on_clGetEventProfilingInfo(word event, unsigned what, size_t room, void *value, size_t *size);
