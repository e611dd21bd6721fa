/* What the functions of calls.txt do, grouped by behaviour. Each runs the real function and returns its
   result. `status` points at the argument, so that one of ours can stand in for MPI_STATUS_IGNORE. */
#pragma once

#include "mpi/requests.h"

enum direction { IN, OUT };

/* lifecycle/lifecycle.c */
int on_init(struct call *);
int on_session(struct call *);

/* lifecycle/stopping.c */
int on_finalize(struct call *);
int on_abort(struct call *);
int on_pcontrol(struct call *, int level, word name);

/* messages.c */
int on_send(struct call *, word comm, int dest, int tag, int64_t count, word type);
int on_receive(struct call *, word comm, int source, int tag, word *status);
int on_exchange(struct call *, word comm, int dest, int sendtag, int64_t count, word type, int source, int tag,
                word *status);
int on_probe(struct call *, word comm, int source, int tag, const int *flag, word *status);
int on_matched_probe(struct call *, word comm, int source, int tag, const int *flag, word message, word *status);
int on_matched_receive(struct call *, word message, word *status);
int on_partitioned(struct call *, word comm, int peer);

/* completions.c */
int on_start(struct call *, int count, word requests);
int on_complete_all(struct call *, int count, word requests, const int *flag, word *status);
int on_complete_any(struct call *, int count, word requests, const int *index, const int *flag, word *status);
int on_complete_some(struct call *, int count, word requests, const int *outcount, const int *indices, word *status);
int on_poll_request(struct call *, word handle, const int *flag);
int on_poll_requests(struct call *, int count, word requests, const int *flag);
int on_cancel(struct call *, word request);
int on_free_request(struct call *, word request);

/* collectives.c */
int on_collective(struct call *, word comm, int root);
int on_neighbours(struct call *, word comm);
int on_fence(struct call *, word window);
int on_create(struct call *, word comm, enum kind, word made);
int on_join(struct call *, word comm, int tag, word made);
int on_free(struct call *, enum kind, word freed);

/* others.c */
int on_free_type(struct call *, word freed);
int on_plain(struct call *);
int on_access(struct call *, word window, int target, enum direction);
/* Not a behaviour: the event of a call that has moved data without a message, and its request if it has one. */
void report_transfer(struct call *, int op, struct envelope about, int64_t bytes, enum direction);

/* epochs.c */
enum epoch_kind { EXPOSURE = 1, ACCESS };
int on_open_epoch(struct call *, word window, enum epoch_kind, word group);
int on_close_epoch(struct call *, word window, enum epoch_kind, const int *flag);

/* mpi_files.c */
int on_path(struct call *, word path, word opened);
int on_file(struct call *, word file, int access);
int on_read(struct call *, word file, word *status);
int on_close(struct call *, word closed);
