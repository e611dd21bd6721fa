/* OpenCL's commands. Each gets an event, which the driver's thread reads on completion. Nothing here flushes a queue
   or waits for one. */
#pragma once

#include "devices/opencl_api.h"

int on_clFinish(word handle);
int on_clWaitForEvents(unsigned count, const word *events);

#define DECLARE(name, ...) word on_##name(word queue, ...);
COMMANDS(DECLARE)
