/* Ranges that the application names. */
#pragma once

#include "system/base.h"

/* `end_mark` ends the calling thread's latest open mark of the same scope. A scope is one of these, an NVTX domain or
   an address. Only threads that have called MPI have such marks. */
enum { NVTX_SCOPE, KOKKOS_SCOPE, PCONTROL_SCOPE };

void begin_mark(word scope, const char *name);
void end_mark(word scope);

/* Ends it without counting it, as it will be begun again. */
void interrupt_mark(word scope);

/* A mark that may overlap others in any way, and begin and end in any threads. Its id is 0 if it is not recorded. */
uint64_t begin_loose_mark(const char *name);
void end_loose_mark(uint64_t id);

/* MPI_Pcontrol(1, name) and (-1, name), if they were asked for. */
void mark_by_pcontrol(int level, word name);
