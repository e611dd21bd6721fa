/* What recording costs on this machine, from which the report estimates the recorder's time. */
#pragma once

#include "core/writer.h"

/* Fills in the header's prices. `writer` lends its meter. */
void time_prices(struct writer *writer);
