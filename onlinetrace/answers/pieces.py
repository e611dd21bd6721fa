"""Reads a region of any size as pieces that can be replayed in bounded memory."""

from collections.abc import Iterator

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.replay import cuts
from onlinetrace.store import spill
from onlinetrace.store.batches import SpilledTrace
from onlinetrace.store.layout import COUNTER_PREFIX

# About the most rows in one piece. A replay takes about 700 bytes for each.
PIECE_ROWS, MOST_PIECE_ROWS = 500_000, 800_000
# With many threads a piece grows, so that each has some iterations in it.
_ROWS_PER_THREAD = 200


def piece_rows(trace: SpilledTrace) -> int:
    return min(max(_ROWS_PER_THREAD * len(trace.threads), PIECE_ROWS), MOST_PIECE_ROWS)


def pieces(trace: SpilledTrace) -> Iterator[Columns]:
    """Rows as `read_region` gives them. Each thread's rows go on in the next piece where they stop in this."""
    names = [name for name in trace.rows if not name.startswith(COUNTER_PREFIX)]
    kept = len({rank for rank, _, _ in trace.threads})
    members = {key: min(len(group.places) or group.size, kept) for key, group in trace.communicators.items()}
    held, unread = np.zeros(0, np.int64), len(trace)
    for batch in trace.by_time:
        held, unread = np.append(held, batch), unread - len(batch)
        if unread and len(held) + min(unread, spill.BATCH) <= piece_rows(trace):
            continue
        held.sort(kind="stable")  # which merges the batches
        keep = np.ones(len(held), bool)
        if unread:
            keep = cuts.finished(trace.take(held, cuts.COLUMNS), trace.calls, members)
        if keep.any():
            yield _take(trace, held[keep], names)
        held = held[~keep]


def _take(trace: SpilledTrace, at: Array, names: list[str]) -> Columns:
    """In whole iterations, the site before a thread's first burst is the one that the thread ends with."""
    rows = trace.take(at, names)
    first = np.flatnonzero((rows["previous_site"] < 0) & (rows["iteration"] >= 0))
    ends = np.append(trace.thread_starts[1:], len(trace)) - 1
    rows["previous_site"][first] = trace.rows["site"][ends[trace.thread_index(at[first])]]
    return rows | cuts.linked(rows)
