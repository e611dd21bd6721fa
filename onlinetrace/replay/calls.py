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
    spent: tuple[
        Array, Array
    ]  # the site before, and the site of, the row in which it spent most time; POLLING for polls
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

    @cached_property
    def pairs_by_lane(self) -> tuple[Array, Array]:
        """As `pairs`, but each lane's are apart."""
        return groups(self.pairs[0] * len(self.first) + self.lane)

    @cached_property
    def on_main(self) -> Array:
        """Whether each call is on a `main` lane."""
        return self.spread(self.main)

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """The number of each call's `spent` and `site` together, and a call of each."""
        return groups(*self.spent, self.site)

    def spread(self, of_lanes: Array) -> Array:
        """For each call, its lane's value."""
        return np.repeat(of_lanes, self.last - self.first + 1)

    def by_lane(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self.first))


def calls_that(rows: Columns, names: Sequence[str], test: Callable[[CallInfo], bool]) -> Array:
    """Whether each row's function passes the test."""
    passes = np.array([test(call_info(name)) for name in names], bool)
    return passes.take(rows["call"]) if passes.any() else np.zeros(len(rows["call"]), bool)


def from_rows(rows: Columns, names: Sequence[str]) -> Calls:
    """A call's extra rows join it. Failed polls join the call that ends them, as the start of its wait."""
    new_lane = run_starts(rows["rank"], rows["thread"])
    burst = rows["start"] - rows["burst_start"]
    # An interrupt splits a run of polls, but by a gap that is short beside the polling.
    duration = rows["end"] - rows["start"]
    polls = np.flatnonzero(rows["op"][:-1] == Op.POLL)
    ends_polling = (burst[polls + 1] <= np.maximum(duration[polls], _SHORT_GAP)) & np.isin(
        rows["op"][polls + 1], _MAY_END_POLLING
    )
    is_head = ~rows["extra"]
    is_head[polls[ends_polling] + 1] = False
    is_head |= new_lane
    heads, of_row = np.flatnonzero(is_head), np.cumsum(is_head) - 1
    tails = np.append(heads[1:], len(burst)) - 1

    first = np.flatnonzero(new_lane[heads])
    # Work between polls is taken to come before the call.
    folded = np.flatnonzero(rows["between"] != 0)
    folded = folded[~is_spinning(rows["between"][folded] / 1e9, rows["count"][folded])]
    overlapped = np.zeros(len(heads), np.int64)
    np.add.at(overlapped, of_row[folded], rows["between"][folded])
    burst = burst[heads] + overlapped
    noted = rows["off_cpu"][heads]
    off_cpu = np.minimum(np.maximum(noted, 0), burst)
    blocked = off_cpu * rows["slept"][heads]
    previous = rows["previous_site"][heads]
    longest = largest(of_row, (duration + 1) * ~rows["extra"], len(heads))
    in_polls = np.flatnonzero(calls_that(rows, names, lambda call: call.poll)[longest])
    spent = rows["previous_site"][longest], rows["site"][longest]
    spent[0][in_polls], spent[1][in_polls] = POLLING
    calls = Calls(
        entry=rows["start"][heads] + overlapped,
        exit=rows["end"][tails],
        burst=burst,
        preempted=off_cpu - blocked,
        blocked=blocked,
        metered=noted >= 0,
        cluster=rows["cluster"][heads],
        site=rows["site"][tails],
        previous=previous,
        spent=spent,
        rank=rows["rank"][heads],
        thread=rows["thread"][heads],
        lane=np.repeat(np.arange(len(first)), np.diff(first, append=len(heads))),
        first=first,
        main=rows["thread"][heads[first]] == 0,
        of_row=of_row,
        periodic=bool((rows["iteration"][heads[first]] >= 0).any()),
    )
    if calls.periodic:  # the site before a lane's first burst is the one that ends every iteration
        previous[first] = np.where(previous[first] < 0, calls.site[calls.last], previous[first])
        spent[0][first] = np.where(spent[0][first] == -1, previous[first], spent[0][first])
    return calls
