/* A writer is the private side of one thread's rings and totals. Only its thread touches it. */
#pragma once

#include "meter.h"

struct site_state {
    uint32_t occurrences;
    uint16_t first_edge; /* of those that end here, plus one; the list is kept most recent first */
    uint16_t credit;     /* how many more bursts from here are worth metering */
};

struct writer {
    struct thread *shared;
    struct event *events;
    struct burst *bursts;
    struct edge *edges;
    int64_t head, mask; /* of the event ring */
    int64_t last_end;
    int last_site;
    unsigned pauses;  /* as `pauses` stood at its latest call */
    uint8_t flags;    /* for its next event */
    bool folding;     /* the slot at the head holds a run of failed polls */
    bool metering;
    bool hidden;      /* it writes where the agent does not look */
    bool taken;
    struct meter meter;
    void *scratch;
    size_t scratch_size;
    struct site_state sites[MAX_SITES];
    uint16_t next_edge[8192];
};

extern PER_THREAD struct this_thread {
    struct writer *writers[2]; /* the second takes what MPI_Pcontrol leaves out */
    bool in_mpi;
} this_thread;

/* A slot of the shared pool, or a hidden writer if asked for or if the pool is full. NULL without memory.
   Hidden writers exist because messages must be counted even when they are not shown. */
struct writer *claim_writer(bool hidden);

/* The totals for (the writer's last site, `site`) when they are not first in the list. */
struct edge *find_edge(struct writer *, int site, int function);

/* Memory that lasts until the next request for it; NULL if there is none. */
void *scratch(struct writer *, size_t bytes);
