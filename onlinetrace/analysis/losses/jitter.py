"""Ranks wait for whichever happens to be late. No change to the code would mend that."""

from collections import defaultdict

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.model.detail import Pair

# Equal work on cores that share caches, memory and power was seen to leave ranks waiting for up to 15% of it, and one
# core to be 5% slower than the mean throughout a run. These are parts of the bursts' time.
MOST_BY_CHANCE, _MOST_STEADILY = 0.2, 0.1
_MOSTLY = 2 / 3
_NOTABLE = 0.04  # of the run; short bursts vary by more than that, but never add up to much


class Jitter(Cause):
    after = ("serial",)

    def claim(self) -> None:
        waits = defaultdict[Pair, list[Entry]](list)
        for entry in self.ledger.of("imbalance", "serialisation"):
            if entry.burst:
                waits[entry.burst].append(entry)
        totals, all_waits = self.books.totals, sum(map(time_of, waits.values()))
        if totals.ranks * (totals.load.max - totals.load.mean) >= _MOSTLY * all_waits + totals.preempted:
            return
        work = {edge.pair: edge.burst_time for edge in self.books.detail.edges if edge.pair in waits}
        large = {burst for burst in work if time_of(waits[burst]) > MOST_BY_CHANCE * work[burst]}
        if sum(time_of(waits[burst]) for burst in large) < _NOTABLE * self.ledger.whole:
            large.clear()
        for burst in [burst for burst in work if burst not in large]:
            if not self._is_steady(burst, work[burst], time_of(waits[burst])):
                for entry in waits[burst]:
                    self.ledger.move(entry, self.name, entry.column)

    def gain_range(self, gain: float) -> tuple[float, float]:
        return 0, gain

    def _is_steady(self, burst: Pair, work: float, waiting: float) -> bool:
        """Whether one rank is late there all along."""
        if not (load := self.books.totals.edge_loads.get(burst)):
            return False
        slowest = load.slowest.burst_time - load.slowest.preempted
        steady = self.books.totals.ranks * slowest - (load.burst_time - load.preempted)
        return steady >= min(_MOSTLY * waiting, _MOST_STEADILY * work)
