"""The dependencies that collectives make. A hub stands for the moment when all members have arrived."""

from collections.abc import Mapping, Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns, largest, mapped, stable_order
from onlinetrace.model.records import Op
from onlinetrace.replay.calls import Calls, calls_that
from onlinetrace.replay.dependencies import EVIDENCE, Dependencies, WaitKind, depend
from onlinetrace.replay.meetings import Meetings


class Collectives:
    """One entry for each rank's part in each collective."""

    def __init__(self, rows: Columns, names: Sequence[str], sizes: Mapping[int, int], calls: Calls) -> None:
        op, request, of_row = rows["op"], rows["request"], calls.of_row
        starts = (op == Op.COLLECTIVE) | (op == Op.COLLECTIVE_START)
        at = np.flatnonzero(starts & (rows["ordinal"] >= 0))
        parts = {name: rows[name][at] for name in ("call", "comm", "ordinal", "bytes", "peer", "rank")}
        self.calls = calls
        self.enter = of_row[at]
        leave = np.where(op == Op.COLLECTIVE, of_row, -1)
        done = np.flatnonzero((op == Op.COLLECTIVE_DONE) & (request >= 0))
        leave[request[done]] = of_row[done]
        self.leave = leave[at]  # -1 where it is not completed in the region

        self._meetings = meetings = Meetings(parts["comm"], parts["ordinal"])
        self.hub, self.count = meetings.of_row, meetings.count
        self.size = size = mapped(parts["comm"], lambda comm: sizes.get(comm, 1))
        self.whole = meetings.present() >= size
        uncounted = (starts & (rows["ordinal"] < 0)) | ((op == Op.COLLECTIVE_DONE) & (request < 0))
        self.unpaired = np.concatenate([of_row[uncounted], self.leave[~self.whole & (self.leave >= 0)]])

        self.is_root = parts["peer"] == parts["rank"]
        # MPI_Start does not name its operation. But only a rooted one has a peer, and data flows from who sends.
        started, rooted = calls_that(parts, names, lambda call: call.role == "start"), parts["peer"] >= 0
        handed_in = (np.bincount(self.hub, parts["bytes"] * ~self.is_root, self.count) > 0)[self.hub]
        self.from_root = calls_that(parts, names, lambda call: call.pattern == "from_root")
        self.from_root |= started & rooted & ~handed_in
        self.to_root = calls_that(parts, names, lambda call: call.pattern == "to_root")
        self.to_root |= started & rooted & handed_in
        barrier = calls_that(parts, names, lambda call: call.pattern == "barrier")
        self.all_to_all = barrier | calls_that(parts, names, lambda call: call.pattern == "all_to_all")
        # MPI may let a rank through early where it has nothing to receive.
        varying = calls_that(parts, names, lambda call: call.varying)
        self.certain = barrier | (self.all_to_all & ~varying & (parts["bytes"] > 0))
        self.all_to_all |= started & ~rooted  # or a scan, whose ranks may then be seen to leave early

        self.steps = np.ceil(np.log2(np.maximum(size, 2))).astype(np.int8)
        buffer = parts["bytes"][largest(self.hub, parts["bytes"], self.count)][self.hub]
        to_everyone = ~calls_that(parts, names, lambda call: call.pattern == "neighbours")
        gathers = to_everyone & calls_that(parts, names, lambda call: call.gathers)
        splits = to_everyone & calls_that(parts, names, lambda call: call.splits)
        self.bytes = buffer * np.select([gathers, splits], [size - 1, (size - 1) / size], self.steps)

    def last_to_arrive(self, entry: Array) -> Array:
        """Each hub's latest call."""
        return np.asarray(self.enter[self._meetings.last_to_arrive(entry[self.enter])])

    def dependencies(self) -> list[Dependencies]:
        entry = self.calls.entry
        left, completed = self.calls.exit[self.leave], self.leave >= 0
        needs_all = self.all_to_all | (self.to_root & self.is_root)
        last_entry = entry[self.last_to_arrive(entry)][self.hub]
        by_hub = completed & needs_all & (last_entry < left)

        roots = np.full(self.count, -1)
        roots[self.hub[self.is_root]] = self.enter[self.is_root]
        root = roots[self.hub]
        by_root = completed & self.from_root & ~self.is_root & (root >= 0)

        # Trees, scans and neighbourhoods make a rank wait for others that the trace does not name.
        long_enough = entry[self.leave] + EVIDENCE
        by_other = completed & ~by_hub & (np.minimum(last_entry, left) > long_enough)
        other = self.enter.copy()
        other[by_other] = self._last_before(np.flatnonzero(by_other), left[by_other])
        by_other &= entry[other] > long_enough
        return [
            depend(source[kept], self.leave[kept], WaitKind.COLLECTIVE, self.bytes[kept], self.steps[kept])
            for source, kept in ((len(entry) + self.hub, by_hub), (root, by_root), (other, by_other))
        ]

    def _last_before(self, parts: Array, times: Array) -> Array:
        """For these parts, the last call to enter the collective before the time; failing that, their own."""
        members = np.flatnonzero(np.bincount(self.hub[parts], minlength=self.count).astype(bool)[self.hub])
        entered = self.calls.entry[self.enter[members]]
        moments = np.sort(entered)
        keys, wanted = (
            self.hub[at] * (len(moments) + 1) + np.searchsorted(moments, time)
            for at, time in ((members, entered), (parts, times))
        )
        order = stable_order(keys)
        last = order[np.searchsorted(keys[order], wanted) - 1]
        is_before = (self.hub[members[last]] == self.hub[parts]) & (entered[last] < times)
        return np.asarray(self.enter[np.where(is_before, members[last], parts)])
