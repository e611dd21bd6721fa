/* What recording costs on this machine, from which the report estimates the recorder's time. */
#pragma once

#include "core/writer.h"

/* Times a recorded call and a reading of `writer`'s meter, and puts their seconds in the header. */
void time_prices(struct writer *writer);
