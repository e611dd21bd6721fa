/* A training step's phases, and the ranges that PyTorch names. */
#pragma once

#include "system/base.h"

/* Begins recording if need be, and returns whether it is on. A `size` of 0 stands for the launcher's. */
bool follow_training(int rank, int size);

/* Counts the backward passes that have begun. */
extern unsigned backward_passes;
