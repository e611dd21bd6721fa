/* Recording without MPI. Only a process's first thread can begin it. */
#pragma once

#include "code/unwind.h"

/* An OpenMP program is a job of one rank, whose events are the starts of its parallel regions. */
void start_alone(struct frame caller);

/* A program that uses a device has the rank that its launcher gave it. If it has loaded an MPI, this does nothing,
   and recording begins at MPI_Init. */
void start_with_device(void);

/* PyTorch may have loaded an MPI that it never uses. The rank and size are those of its first group, or 0. */
void start_training(int rank, int size);

/* An event without length. `function` is a CALL_ number. */
void record_alone(int function, struct frame caller);
