/* The table of communicators and windows. It belongs to the process, like those of channels and requests,
   so all three are used between `hold` and `release`. */
#pragma once

#include "core/call.h"
#include "mpi/channels.h"

/* The lock is never held while MPI communicates. */
extern bool tables_busy;
HOT void hold(void) { if (threaded) lock(&tables_busy); }
HOT void release(void) { if (threaded) unlock(&tables_busy); }

HOT int32_t as_ordinal(uint32_t count) { return count & INT32_MAX; }

bool open_comms(void);
void close_comms(void);

/* Never NULL: a handle that we did not see being made gets a stand-in with id 0 and no peers. */
struct comm *find_comm(enum kind, word handle);
void drop_comm(struct comm *);

/* The application has freed the handle. */
void unlist_comm(struct comm *);

/* Registers `handle`, which has the members of the communicator `like`. `birth` counts the calls that have made
   children of this parent before. */
void add_child(const struct comm *parent, uint32_t birth, enum kind, word handle, word like);

/* Registers a communicator that only its own members took part in making. */
void add_joined(word handle, int tag);

/* Shows the agent a group of ranks, and returns its id. All its members give the same `hash`. */
uint32_t publish_comm(uint64_t hash, int size, int rank);

/* An id for something else that all of the parent's members make, in the same order. */
uint32_t derive_id(const struct comm *parent, uint32_t birth);
