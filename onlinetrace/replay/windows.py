"""The dependencies that one-sided calls make. A fence is a collective."""

from collections.abc import Sequence

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, latest
from onlinetrace.model.records import Op
from onlinetrace.replay.calls import Calls, calls_that
from onlinetrace.replay.dependencies import EVIDENCE, Dependencies, WaitKind, depend

_MOST_IN_EPOCH = 8  # calls after a start that are tried as the one that waits


class Windows:
    def __init__(self, rows: Columns, names: Sequence[str], calls: Calls) -> None:
        self._rows, self._names, self._calls = rows, names, calls
        self._rma: Array = rows["op"] == Op.RMA
        self._post, self._start, lone_starts = self._pairs("post", "start")
        self._complete, self._wait, lone_waits = self._pairs("complete", "wait")
        self.unpaired = np.concatenate([lone_starts, lone_waits])

    def dependencies(self) -> list[Dependencies]:
        if not self._rma.any():
            return []
        links = [
            (self._post, self._first_to_need(self._post, self._start), WaitKind.LATE_RECEIVER),
            (self._complete, self._wait, WaitKind.LATE_SENDER),
            (*self._passive(), WaitKind.LATE_RECEIVER),
        ]
        return [depend(source, target, kind, np.zeros(len(target))) for source, target, kind in links]

    def _is(self, pattern: str) -> Array:
        return self._rma & calls_that(self._rows, self._names, lambda call: call.pattern == pattern)

    def _pairs(self, first: str, second: str) -> tuple[Array, Array, Array]:
        """The calls at both ends of each epoch between two ranks, and those second ones whose first is unknown."""
        rows, of_row = self._rows, self._calls.of_row
        if not self._rma.any():
            return of_row[:0], of_row[:0], of_row[:0]
        numbered = rows["ordinal"] >= 0
        one, other = np.flatnonzero(self._is(first) & numbered), np.flatnonzero(self._is(second) & numbered)
        both = np.append(one, other)
        first_rank = np.append(rows["rank"][one], rows["peer"][other])
        second_rank = np.append(rows["peer"][one], rows["rank"][other])
        epoch, examples = groups(rows["comm"][both], rows["ordinal"][both], first_rank, second_rank)
        source = np.full(len(examples), -1)
        source[epoch[: len(one)]] = of_row[one]
        source = source[epoch[len(one) :]]
        return source[source >= 0], of_row[other][source >= 0], of_row[other][source < 0]

    def _first_to_need(self, post: Array, start: Array) -> Array:
        """MPI may let a start through, and wait for the target's post in a later call of the epoch."""
        calls, target = self._calls, start.copy()
        for _ in range(_MOST_IN_EPOCH):
            target += (calls.exit[target] <= calls.entry[post]) & (target < calls.last[calls.lane[target]])
        return target

    def _passive(self) -> tuple[Array, Array]:
        """A long call under a lock may have waited for the holder to unlock, or for its target to enter MPI.

        It is taken to have, if it ended sooner after that than it had begun before it.
        """
        rows, calls = self._rows, self._calls
        at = np.flatnonzero(self._rma & (rows["ordinal"] < 0) & (rows["end"] - rows["start"] > EVIDENCE))
        call, unlocks = calls.of_row[at], np.flatnonzero(self._is("unlock"))
        arrivals = np.flatnonzero(calls.burst > EVIDENCE)
        anyone = np.where(rows["peer"][at] < 0, 0, -1)
        candidates = [
            self._last(calls.of_row[unlocks], rows["comm"][unlocks], call, rows["comm"][at]),
            self._last(arrivals, calls.rank[arrivals], call, rows["peer"][at]),
            self._last(arrivals, np.zeros(len(arrivals), int), call, anyone),
        ]
        sources, targets = np.concatenate(candidates), np.tile(call, len(candidates))
        waited = calls.entry[sources] - calls.entry[targets]
        after = calls.exit[targets] - calls.entry[sources]
        chosen = (waited > np.maximum(EVIDENCE, after)) & (calls.rank[sources] != calls.rank[targets])
        return sources[chosen], targets[chosen]

    def _last(self, sources: Array, keys: Array, targets: Array, wanted: Array) -> Array:
        """For each target, the last source with its key to begin before it ended; failing that, itself."""
        calls = self._calls
        times, all_keys = np.append(calls.entry[sources], calls.exit[targets] - 1), np.append(keys, wanted)
        order = np.lexsort((times, all_keys))
        last = np.empty(len(order), np.int64)
        last[order] = order[np.maximum(latest(order < len(sources)), 0)]
        last = last[len(sources) :]
        has_source = (last < len(sources)) & (all_keys[last] == wanted)
        return np.asarray(np.where(has_source, np.append(sources, targets)[last], targets))
