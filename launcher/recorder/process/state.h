/* Whether, and how, this process's calls are being recorded. */
#pragma once

#include "system/base.h"

extern bool recording, paused;

/* This is the thread that initialised MPI. */
extern PER_THREAD bool is_main_thread;

/* Recording began without MPI, which has not been initialised since. */
extern bool is_alone;

/* PyTorch has begun a step, or made a group. */
extern bool is_training;

/* We have left an OpenMP runtime to the user's tool. */
extern bool has_yielded;

/* Calls may overlap, so the process's tables need their lock. */
extern bool threaded;

/* A thread keeps the epoch in which it last recorded, or one of the first two of these. */
enum { NEVER_RECORDED, INSIDE_MPI, FIRST_EPOCH };

/* Changes whenever the state does, so that a call need only compare it with its thread's. */
extern unsigned epoch;
extern unsigned quick_epoch; /* the same, while quick.h applies */

/* For how long recording has been paused, in all. */
int64_t ticks_paused(int64_t now);

void set_recording(bool);
void set_paused(bool);
void set_threaded(void);
