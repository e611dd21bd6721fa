/* Recording stops for a pause, and for good at MPI_Finalize, MPI_Abort or the process's exit. */
#pragma once

#include "system/base.h"

/* The thread that began the recording calls these: the first once MPI's tables are open, the second once it has its
   writer. */
void stop_at_finalize(void);
void stop_at_exit(void);

/* Another thread may begin the recording that follows a provisional one. So the first thread ceases to be the main one,
   and only later, when it can no longer be using its writer, loses that too. */
void demote_first_thread(void);
void release_first_thread(void);

void stop_recording(void);

/* What the children that this process has waited for have used. */
struct reaped reaped_children(void);

/* After a fork, without a word to the agent. */
void stop_in_child(void);

/* Called before recording ends, by a source that holds records back. */
extern void (*flush_spans)(void);

/* Called as a process without MPI exits, by a source whose work may be under way. */
extern void (*cut_short)(int64_t now);
