"""The dependencies that collectives make. A hub stands for the moment when all members have arrived."""

from collections.abc import Mapping, Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, largest
from onlinetrace.insight.calls import Calls, named
from onlinetrace.insight.dependencies import EVIDENCE, Dependencies, Kind, depend
from onlinetrace.records import WORLD, Op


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

        self.hub, firsts = groups(parts["comm"], parts["ordinal"])
        self.count = len(firsts)
        present = np.bincount(self.hub, minlength=self.count)
        comms, comm = np.unique(parts["comm"], return_inverse=True)
        size = np.array([sizes.get(int(key), 1) for key in comms], np.int64)[comm]
        self.whole = present[self.hub] >= size
        uncounted = (starts & (rows["ordinal"] < 0)) | ((op == Op.COLLECTIVE_DONE) & (request < 0))
        self.unpaired = np.concatenate([of_row[uncounted], self.leave[~self.whole & (self.leave >= 0)]])

        self.is_root = parts["peer"] == parts["rank"]
        self.from_root = named(parts, names, "i?(bcast|scatter)")
        self.to_root = named(parts, names, "i?(gather|reduce(?!_scatter))")
        self.all_to_all = named(parts, names, "i?(barrier|all|reduce_scatter)")
        # MPI may let a rank through early where it has nothing to receive.
        self.certain = named(parts, names, "i?barrier") | (
            named(parts, names, "i?all(reduce|gather|toall)(?![vw])") & (parts["bytes"] > 0)
        )
        self.global_cut = self.all_to_all & (parts["comm"] == WORLD)

        self.steps = np.ceil(np.log2(np.maximum(size, 2))).astype(np.int8)
        buffer = parts["bytes"][largest(self.hub, parts["bytes"], self.count)][self.hub]
        gathers, whole_buffer = (
            named(parts, names, "i?(all)?gather"),
            named(parts, names, "i?(alltoall|scatter)"),
        )
        self.bytes = buffer * np.select([gathers, whole_buffer], [size - 1, (size - 1) / size], self.steps)

    def last_to_arrive(self, entry: Array) -> Array:
        """Each hub's latest call."""
        return np.asarray(self.enter[largest(self.hub, entry[self.enter], self.count)])

    def dependencies(self) -> list[Dependencies]:
        entry = self.calls.entry
        left, completed = self.calls.exit[self.leave], self.leave >= 0
        needs_all = self.all_to_all | (self.to_root & self.is_root)
        by_hub = completed & needs_all & (entry[self.last_to_arrive(entry)][self.hub] < left)

        roots = np.full(self.count, -1)
        roots[self.hub[self.is_root]] = self.enter[self.is_root]
        root = roots[self.hub]
        by_root = completed & self.from_root & ~self.is_root & (root >= 0)

        # Trees, scans and neighbourhoods make a rank wait for others that the trace does not name.
        other = self._last_before(left)
        by_other = completed & ~by_hub & (entry[other] - entry[self.leave] > EVIDENCE)
        return [
            depend(
                source[chosen], self.leave[chosen], Kind.COLLECTIVE, self.bytes[chosen], self.steps[chosen]
            )
            for source, chosen in ((len(entry) + self.hub, by_hub), (root, by_root), (other, by_other))
        ]

    def _last_before(self, times: Array) -> Array:
        """For each part, the last call to enter its collective before the time; failing that, its own."""
        entered = self.calls.entry[self.enter]
        moments = np.sort(entered)
        base = self.hub * (len(moments) + 1)
        keys = base + np.searchsorted(moments, entered)
        order = np.argsort(keys)
        found = order[np.searchsorted(keys[order], base + np.searchsorted(moments, times)) - 1]
        return np.where(
            (self.hub[found] == self.hub) & (entered[found] < times), self.enter[found], self.enter
        )
