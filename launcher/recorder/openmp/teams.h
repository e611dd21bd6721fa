/* OpenMP's threads, whichever runtime tells of them. Only the main thread's outermost regions are followed.

   A region is a run of phases that each end in a barrier. A thread notes its work when it stops, and the main
   thread adds that up after the barrier, so no thread waits for another here. */
#pragma once

#include "code/unwind.h"

enum { REGION_BITS = 10 }; /* of the tables that remember regions */

/* `code` is an address in the region or in the call that starts it. If this is false, call `leave_nested`. */
bool begin_team(word code, struct frame caller);
void end_team(void);
void leave_nested(void);

void join_team(int thread, int size);
void leave_team(void);

/* Says that the thread works, or waits, from now on. Returns whether it was working. Outside a team it does nothing. */
bool set_working(bool);

/* The thread has been waiting, and not working as was thought. */
void count_wait_since(int64_t since);

/* After a barrier of the whole team, in which the thread was not working. */
void pass_barrier(void);
