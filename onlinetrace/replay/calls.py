"""A region's rows as calls: the steps that a replay moves in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, largest, run_starts
from onlinetrace.model.calls import CallInfo, call_info
from onlinetrace.model.polls import is_spinning
from onlinetrace.model.records import Op

_MAY_END_POLLING = [Op.POLL, Op.RECV, Op.SEND_DONE, Op.COLLECTIVE_DONE, Op.DONE, Op.NONE, Op.RMA]
_SHORT_GAP = (
    20_000  # nanoseconds; a gap this short after a failed poll is no work, however brief the poll was
)
POLLING = (-2, -2)  # stands for all pairs of sites that end in a poll, since one row holds several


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
    spent: Array  # the site before, and the site of, the row in which it spent most time; POLLING for polls
    rank: Array
    thread: Array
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


def calls_that(rows: Columns, names: Sequence[str], test: Callable[[CallInfo], bool]) -> Array:
    """Whether each row's function passes the test."""
    return np.asarray(np.array([test(call_info(name)) for name in names], bool)[rows["call"]])


def from_rows(rows: Columns, names: Sequence[str]) -> Calls:
    """A call's extra rows join it. Failed polls join the call that ends them, as the start of its wait."""
    new_lane = run_starts(rows["rank"], rows["thread"])
    burst = rows["start"] - rows["burst_start"]
    # An interrupt splits a run of polls, but by a gap that is short beside the polling.
    polling = np.maximum(rows["end"] - rows["start"], _SHORT_GAP)
    polled = np.roll(np.where(rows["op"] == Op.POLL, polling, -1), 1)
    joins = rows["extra"] | ((burst <= polled) & np.isin(rows["op"], _MAY_END_POLLING))
    heads = np.flatnonzero(new_lane | ~joins)
    tails = np.append(heads[1:], len(burst)) - 1

    first = np.flatnonzero(new_lane[heads])
    spinning = is_spinning(rows["between"] / 1e9, rows["count"])
    # Work between polls is taken to come before the call.
    overlapped = np.add.reduceat(np.where(spinning, 0, rows["between"]), heads)
    burst = burst[heads] + overlapped
    off_cpu = np.clip(rows["off_cpu"][heads], 0, burst)
    slept = rows["slept"][heads]
    previous = rows["previous_site"][heads]
    of_row = np.cumsum(new_lane | ~joins) - 1
    longest = largest(of_row, (rows["end"] - rows["start"] + 1) * ~rows["extra"], len(heads))
    spent = np.column_stack([rows["previous_site"][longest], rows["site"][longest]])
    spent[calls_that(rows, names, lambda call: call.poll)[longest]] = POLLING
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
        spent=spent,
        rank=rows["rank"][heads],
        thread=rows["thread"][heads],
        lane=np.cumsum(new_lane[heads]) - 1,
        first=first,
        main=rows["thread"][heads[first]] == 0,
        of_row=of_row,
        periodic=bool((rows["iteration"][heads[first]] >= 0).any()),
    )
    if calls.periodic:  # the site before a lane's first burst is the one that ends every iteration
        previous[first] = np.where(previous[first] < 0, calls.site[calls.last], previous[first])
        spent[first, 0] = np.where(spent[first, 0] == -1, previous[first], spent[first, 0])
    return calls
