/* Whether, and how, this process's calls are being recorded. */
#pragma once

#include "system/base.h"

extern bool recording, paused;

/* The latest recording began with the process, before any use of MPI, OpenMP, a device or PyTorch. It has files, marks
   and samples, but no calls. The first such use withdraws it, and begins a new one. */
extern bool is_provisional;

/* A recording is on, and it is not provisional. */
extern bool recording_calls;

/* This thread began the recording, usually in MPI_Init. */
extern PER_THREAD bool is_main_thread;

/* Recording began without MPI, which has not been initialised since. */
extern bool is_without_mpi;

/* PyTorch has begun a step, or made a group. */
extern bool is_training;

/* An OpenMP runtime takes one tool, and we have left that place to the user's. */
extern bool openmp_has_other_tool;

/* Calls may overlap, so the process's tables need their lock. */
extern bool threaded;

/* An epoch is a stretch of time in which `recording`, `paused` and `threaded` stay the same. Each thread remembers the
   epoch of its last recorded call, or else NEVER_RECORDED or INSIDE_MPI. So one comparison tells a call whether
   anything special is to be done. */
enum { NEVER_RECORDED, INSIDE_MPI, FIRST_EPOCH };

extern unsigned epoch;
extern unsigned quick_epoch; /* equals `epoch` while mpi/quick.h may be used, and otherwise no thread's epoch */

/* For how long recording has been paused, in all. */
int64_t ticks_paused(int64_t now);

void set_recording(bool);
void set_paused(bool);
void set_threaded(void);
