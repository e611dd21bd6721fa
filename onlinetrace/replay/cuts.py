"""Where to end a piece of a region that is too large to replay at once.

A cut is clean if no message, request or collective has an end on each side. The pieces then replay as the
whole would. Rows are ordered by rank, thread and time, and `row` has their numbers in the region.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns, bounds_passed, mapped, run_starts
from onlinetrace.graphs import Successors
from onlinetrace.model.records import WORLD, Op
from onlinetrace.replay.calls import calls_that
from onlinetrace.replay.meetings import Meetings

# Pairs of rows: if the first is left for the next piece, so is the second.
Ties = tuple[Array, Array]
LINKS = ("partner", "request")
# What `finished` reads.
COLUMNS = ("rank", "thread", "start", "end", "extra", "op", "call", "comm", "ordinal", "iteration", *LINKS)


def linked(rows: Columns) -> Columns:
    """The links among the rows themselves. A link to any other row becomes -1."""
    # The rows are a few runs of consecutive numbers, so only those are searched.
    row = rows["row"]
    starts = np.flatnonzero(np.diff(row, prepend=-2) != 1)
    shifts, stops = np.append(0, starts - row[starts]), np.append(starts, len(row))
    stops[0] = np.iinfo(np.int64).min  # nothing lies before the first run
    links = {}
    for name in LINKS:
        at = np.flatnonzero(rows[name] >= 0)
        wanted, links[name] = rows[name][at], np.full(len(row), -1)
        run = bounds_passed(row[starts], wanted)
        wanted += shifts[run]
        wanted[wanted >= stops[run]] = -1
        links[name][at] = wanted
    return links


def finished(rows: Columns, names: Sequence[str], members: Mapping[int, int]) -> Array:
    """Which rows make the next piece, given that more follow. `members` counts each communicator's kept ranks.

    So that pieces advance, every call that ended in the older half is in it, clean or not.
    """
    cut = _Cut(rows, names, members)
    for ties in (cut.calls + cut.messages + cut.requests, cut.calls + cut.messages):
        tails, heads = map(np.concatenate, zip(*ties, strict=True))
        tied = Successors(tails, heads, len(cut.open))
        if (left := tied.reached(cut.open))[cut.old].any():
            continue
        for more in cut.tidier(left):
            if not (tidy := tied.reached(left | more))[cut.old].any():
                return ~tidy
        return ~left
    return np.asarray(cut.old)


class _Cut:
    def __init__(self, rows: Columns, names: Sequence[str], members: Mapping[int, int]) -> None:
        self._rows, self._names = rows, names
        op, start = rows["op"], rows["start"]
        self._follows = ~run_starts(rows["rank"], rows["thread"])
        later = np.flatnonzero(self._follows)
        # Failed polls may join the call after them.
        joined = later[rows["extra"][later] | (op[later - 1] == Op.POLL)]
        self.calls = [(later - 1, later), (joined, joined - 1)]
        ends_thread = np.append(~self._follows[1:], True)
        unfinished = (rows["end"] > start.max()) | (ends_thread & (op == Op.POLL))
        self.old = (rows["end"] <= np.median(start)) & ~unfinished

        partner, request = linked(rows).values()
        paired, done = np.flatnonzero(partner >= 0), np.flatnonzero(request >= 0)
        posted = op[request[done]] == Op.POST
        # A receive that is posted an iteration ahead ties every iteration to the next, so it is given up first.
        self.requests = [(done[posted], request[done[posted]])]
        self.messages = [(paired, partner[paired]), (done[~posted], request[done[~posted]])]
        pending = (op == Op.POST) | (op == Op.COLLECTIVE_START)
        pending |= (op == Op.SEND) & ~calls_that(rows, names, lambda call: call.blocking)
        pending[request[done]] = False
        pending |= (rows["partner"] >= 0) & (partner < 0)

        at = np.flatnonzero(((op == Op.COLLECTIVE) | (op == Op.COLLECTIVE_START)) & (rows["ordinal"] >= 0))
        meetings = Meetings(rows["comm"][at], rows["ordinal"][at])
        example = at[meetings.examples[meetings.of_row]]
        self.messages += [(at, example), (example, at)]
        expected = mapped(rows["comm"][at], lambda comm: members.get(comm, 1))
        pending[at[meetings.present() < expected]] = True
        self.open = unfinished | (pending & ~self.old)

    def tidier(self, left: Array) -> Iterator[Array]:
        """More rows to leave, so that all ranks stop at one place: a global collective, or an iteration's end."""
        rows = self._rows
        stops = calls_that(rows, self._names, lambda call: call.pattern in ("barrier", "all_to_all"))
        stops &= ~left & (rows["op"] == Op.COLLECTIVE) & (rows["comm"] == WORLD)
        if stops.any():
            yield np.roll(stops & (rows["ordinal"] == rows["ordinal"][stops].max()), 1) & self._follows
        if (numbered := rows["iteration"][rows["iteration"] >= 0]).size:
            reached = rows["iteration"][left | np.append(~self._follows[1:], True)]
            yield rows["iteration"] >= reached[reached >= 0].min(initial=numbered.max())
