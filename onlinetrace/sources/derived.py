"""What the recorder counts as it goes, worked out from the calls alone, for sources that are files."""

import numpy as np

from onlinetrace.arrays import Array, run_starts, table
from onlinetrace.model import records
from onlinetrace.model.records import Flag, Op

_SENDING = (Op.SEND, Op.COLLECTIVE, Op.COLLECTIVE_START)


def bursts_and_totals(events: Array, head: int, last_end: int, last_site: int) -> tuple[Array, Array]:
    """A BURST and an EDGE record for each call. The thread has `head` events before these."""
    rows = np.flatnonzero(events["flags"] & Flag.EXTRA == 0)
    calls = events[rows]
    start, end = np.append(last_end, calls["end"])[:-1], calls["start"]
    pair = {"previous": np.append(last_site, calls["site"])[:-1], "site": calls["site"]}
    unknown = {"cpu": records.UNKNOWN_CPU, "counters": records.UNKNOWN_COUNTER}
    bursts = table(records.BURST, start=start, end=end, event=head + rows, **pair, **unknown)
    totals = table(
        records.EDGE,
        count=calls["count"],
        burst_ticks=end - start + calls["between"],
        call_ticks=calls["end"] - end - calls["between"],
        bytes=np.add.reduceat(events["bytes"] * np.isin(events["op"], _SENDING), rows),
        **pair,
    )
    return bursts, totals


def occurrences(events: Array, earlier: Array) -> Array:
    """Each event's `occurrence`. `earlier` counts the thread's calls by site, and is brought up to date."""
    counted = (events["flags"] & Flag.EXTRA == 0) & (events["op"] != Op.POLL)
    order = np.argsort(events["site"], kind="stable")
    sites, before = events["site"][order], np.cumsum(counted[order]) - counted[order]
    before -= np.maximum.accumulate(np.where(run_starts(sites), before, 0))
    result = np.empty(len(events), np.int64)
    result[order] = earlier[sites] + before
    np.add.at(earlier, events["site"], counted)
    return result
