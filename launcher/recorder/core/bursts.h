/* The computation between two calls, where it is long enough for a record of its own. */
#pragma once

#include "core/writer.h"

/* In ticks: the shortest burst that is recorded, and what a reading of the meter costs. */
extern int64_t long_burst, reading_ticks;

void record_burst(struct writer *, int64_t end, int site);
void consider_metering(struct writer *);
void begin_metering(struct writer *);
