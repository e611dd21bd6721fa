"""Ranks wait for whichever happens to be late. No change to the code would mend that."""

from collections import defaultdict

from onlinetrace.analysis.cause import Cause
from onlinetrace.analysis.ledger import Entry, time_of
from onlinetrace.model.detail import Pair

# Equal work on cores that share caches, memory and power was seen to leave ranks waiting for up to 15% of it, and one
# core to be 5% slower than the mean throughout a run. These are parts of the bursts' time.
_MOST_BY_CHANCE, _MOST_STEADILY = 0.2, 0.1
_MOSTLY = 2 / 3
_NOTABLE = 0.02  # of the run; the shortest bursts vary by more than any


class Jitter(Cause):
    after = ("serial",)

    def claim(self) -> None:
        waits = defaultdict[Pair, list[Entry]](list)
        for entry in self.ledger.of("imbalance", "serialisation"):
            if entry.burst:
                waits[entry.burst].append(entry)
        burst_times = {edge.pair: edge.burst_time for edge in self.books.detail.edges}
        for burst, entries in waits.items():
            if burst in burst_times and self._is_chance(burst, burst_times[burst], time_of(entries)):
                for entry in entries:
                    self.ledger.move(entry, self.name, entry.column)

    def gain_range(self, gain: float) -> tuple[float, float]:
        return 0, gain

    def _is_chance(self, burst: Pair, work: float, waiting: float) -> bool:
        """Not if the waiting is large, nor if one rank is late there all along."""
        if waiting > max(_MOST_BY_CHANCE * work, _NOTABLE * self.ledger.whole):
            return False
        if not (load := self.books.totals.edge_loads.get(burst)):
            return True
        slowest = load.slowest.burst_time - load.slowest.preempted
        steady = self.books.totals.ranks * slowest - (load.burst_time - load.preempted)
        return steady < min(_MOSTLY * waiting, _MOST_STEADILY * work)
