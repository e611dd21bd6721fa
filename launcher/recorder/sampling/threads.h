/* Knows the process's threads from their creation, and starts their timers. */
#pragma once

#include "system/base.h"

/* Of those that there are, and of all later ones. False if the calling thread cannot be sampled. */
bool sample_threads(void);

/* In a forked child. */
void forget_threads(void);
