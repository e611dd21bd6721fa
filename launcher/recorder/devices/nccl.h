#pragma once

#include "system/base.h"

/* NCCL has loaded us as its profiler, so its kernels are counted there. */
extern bool follows_nccl;
