"""A region's rows as calls: the steps that a replay moves in time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, groups
from onlinetrace.insight.polls import is_spinning
from onlinetrace.records import Op

_MAY_END_POLLING = [Op.POLL, Op.RECV, Op.SEND_DONE, Op.COLLECTIVE_DONE, Op.DONE, Op.NONE]
_SHORT_GAP = 20_000


@dataclass
class Calls:
    """One entry for each call, lane after lane. A lane is one thread of one rank. Times are nanoseconds."""

    entry: Array
    exit: Array
    burst: Array  # the computation before the call
    preempted: Array  # how much of the burst the thread was kept off the CPU
    blocked: Array  # how much of it the thread gave up the CPU
    metered: Array  # whether those two were measured
    cluster: Array
    site: Array
    previous: Array  # the site before the burst, or -1
    rank: Array
    lane: Array
    first: Array  # each lane's first call
    main: Array  # whether each lane is of the thread that initialised MPI
    of_row: Array  # the call of each row
    periodic: bool  # whether the lanes hold whole iterations

    def __len__(self) -> int:
        return len(self.entry)

    @cached_property
    def last(self) -> Array:
        return np.append(self.first[1:] - 1, len(self) - 1)

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The number of the pair of sites around each burst, and a call of each pair."""
        return groups(self.previous, self.site)

    def by_lane(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self.first))


def named(rows: Columns, names: Sequence[str], pattern: str) -> Array:
    """Whether each row's MPI function, in lower case and without `MPI_`, starts with the pattern."""
    matches = np.array([bool(re.match(f"mpi_(?:{pattern})", name.lower())) for name in names])
    return np.asarray(matches[rows["call"]])


def from_rows(rows: Columns) -> Calls:
    """A call's extra rows join it. Failed polls join the call that ends them, as the start of its wait."""
    new_lane = np.ones(len(rows["op"]), bool)
    new_lane[1:] = (np.diff(rows["rank"]) != 0) | (np.diff(rows["thread"]) != 0)
    burst = rows["start"] - rows["burst_start"]
    # An interrupt splits a run of polls, but by a gap that is short beside the polling.
    polled = np.roll(
        np.where(rows["op"] == Op.POLL, np.maximum(rows["end"] - rows["start"], _SHORT_GAP), -1), 1
    )
    joins = rows["extra"] | ((burst <= polled) & np.isin(rows["op"], _MAY_END_POLLING))
    heads = np.flatnonzero(new_lane | ~joins)
    tails = np.append(heads[1:], len(burst)) - 1

    first = np.flatnonzero(new_lane[heads])
    spinning = is_spinning(rows["between"] / 1e9, rows["count"])
    overlapped = np.add.reduceat(
        np.where(spinning, 0, rows["between"]), heads
    )  # taken to come before the call
    burst = burst[heads] + overlapped
    off_cpu = np.clip(rows["off_cpu"][heads], 0, burst)
    slept = rows["slept"][heads]
    previous = rows["previous_site"][heads]
    calls = Calls(
        entry=rows["start"][heads] + overlapped,
        exit=rows["end"][tails],
        burst=burst,
        preempted=np.where(slept, 0, off_cpu),
        blocked=np.where(slept, off_cpu, 0),
        metered=rows["off_cpu"][heads] >= 0,
        cluster=rows["cluster"][heads],
        site=rows["site"][tails],
        previous=previous,
        rank=rows["rank"][heads],
        lane=np.cumsum(new_lane[heads]) - 1,
        first=first,
        main=rows["thread"][heads[first]] == 0,
        of_row=np.cumsum(new_lane | ~joins) - 1,
        periodic=bool((rows["iteration"][heads[first]] >= 0).any()),
    )
    if calls.periodic:  # the site before a lane's first burst is the one that ends every iteration
        previous[first] = np.where(previous[first] < 0, calls.site[calls.last], previous[first])
    return calls
