/* Ranges that the application names, in a thread that has called MPI. */
#pragma once

#include "base.h"

/* Marks nest within a scope, which is a small number here or an NVTX domain or range. */
enum { NVTX_SCOPE, KOKKOS_SCOPE, PCONTROL_SCOPE, PYTHON_SCOPE };

void begin_mark(word scope, const char *name);
void end_mark(word scope);

/* Ends it without counting it, as it will be begun again. */
void interrupt_mark(word scope);

/* MPI_Pcontrol(1, name) and (-1, name), if they were asked for. */
void mark_by_pcontrol(int level, word name);

/* Tells NVTX and Kokkos to call us, unless the user has given them another tool. */
void offer_as_tool(void);
