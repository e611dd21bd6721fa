/* Kernels, copies and collectives outside MPI, and the host's calls for them. Any thread may call these. */
#pragma once

#include "code/unwind.h"
#include "process/labels.h"

enum { ON_HOST = -1, UNKNOWN = -1, EVERY_LANE = -2 };

/* Counts one, and begins its record. `bytes` may be UNKNOWN. Only while `recording_calls`. */
struct lane_span launch_span(int kind, const char *name, int device, int lane, int64_t bytes, int64_t launched);

/* Once its `start` and `end` are known. */
void finish_span(struct lane_span);

/* A call of the host that began at `start` and ends now. One that waits has `awaited`: a lane, EVERY_LANE or UNKNOWN. */
void finish_host_call(int kind, const char *name, int64_t start, int awaited, struct frame caller);

/* A lane is a row of the timeline. This is the calling thread's: 0 for the main one, and otherwise above OpenMP's. */
int own_lane(void);

/* For lengths on other clocks. */
int64_t as_ticks(int64_t nanoseconds);

/* The host's device that NCCL's spans are shown on, if its kernels are followed too. */
extern int (*current_device)(void);
