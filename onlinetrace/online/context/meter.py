"""Turns one host's counters into the context metrics of docs/across-runs.md."""

import time
from collections.abc import Callable, Mapping

from onlinetrace.compare.run import START_UP
from onlinetrace.online.context.counters import Counters, Reading, increase
from onlinetrace.online.context.job import JobBytes
from onlinetrace.sources.live.rank import RankMemory

# Seconds. Over less, a rate says more about how the counters step than about the host.
_SHORTEST, _SHORTEST_SETTLED = 0.05, 0.5
# Reading a process costs about 50 µs, so a full node is sampled.
_MOST_PROCESSES = 8
# What the link, the transport and MPI add to a packet, at most.
_HEADER_BYTES = 128


class Ratios:
    """Metrics as an amount and what it is divided by. An interval counts only where both are known."""

    def __init__(self) -> None:
        self.sums: dict[str, tuple[float, float]] = {}

    def add(self, name: str, amount: float | None, basis: float | None) -> None:
        if amount is not None and basis is not None:
            old = self.sums.get(name, (0.0, 0.0))
            self.sums[name] = (old[0] + amount, old[1] + basis)

    def values(self) -> dict[str, float]:
        return {name: amount / basis for name, (amount, basis) in self.sums.items() if basis > 0}


class Meter:
    """`ranks` gives the host's ranks as they are at each reading. The first reading is taken at once.

    `ours` gives the seconds that we have taken from them, which are no sign of the machine's condition.
    """

    def __init__(
        self,
        ranks: Callable[[], Mapping[int, RankMemory]],
        counters: Counters,
        clock: Callable[[], float] = time.monotonic,
        ours: Callable[[], float] = float,
    ) -> None:
        self._ranks, self._counters, self._clock, self._ours = ranks, counters, clock, ours
        self.network = counters.network
        self._job, self._total = JobBytes(), Ratios()
        self._window = Ratios()
        self._stopped = False
        self._began = self._time = clock()
        self._reading = self._read()
        self._settled = 0.0  # seconds measured after start-up

    def window(self) -> dict[str, float]:
        """The metrics since the last call."""
        self._measure()
        window, self._window = self._window, Ratios()
        return window.values()

    def tick(self) -> None:
        """Takes a reading as start-up ends, so that the rest of that window counts."""
        if self._time - self._began < START_UP <= self._clock() - self._began:
            self._measure()

    def total(self) -> dict[str, float]:
        """The metrics of all windows so far."""
        unsure = () if self._settled >= _SHORTEST_SETTLED else ("cpu_wait", "preemptions", "pressure")
        return {name: value for name, value in self._total.values().items() if name not in unsure}

    def stop(self) -> None:
        """The ranks have ended. The time until the front-end asks again is not part of the run."""
        self._measure()
        self._stopped = True

    def _measure(self) -> None:
        seconds = self._clock() - self._time
        if seconds < _SHORTEST or self._stopped:
            return
        if self._time - self._began >= START_UP:
            self._settled += seconds
        else:  # what the ranks lose now is our cost, and not the machine's condition
            for quantity in ("waited", "preemptions", "pressure"):
                self._reading.pop(quantity, None)
        reading = self._read()
        window = _between(self._reading, reading, seconds)
        self._time, self._reading = self._time + seconds, reading
        for name, (amount, basis) in window.sums.items():
            self._total.add(name, amount, basis)
            self._window.add(name, amount, basis)

    def _read(self) -> Reading:
        ranks = self._ranks()
        pids = [memory.pid for memory in ranks.values()]
        reading = self._counters.read(pids[:: max(1, -(-len(pids) // _MOST_PROCESSES))]) | self._job.read(
            ranks
        )
        return reading | {"ours": {"rank": self._ours() / max(len(pids), 1)}}


def _between(before: Reading, after: Reading, seconds: float) -> Ratios:
    def grown(quantity: str) -> float | None:
        return increase(before, after, quantity)

    sent, packets, injected, stalls = map(grown, ("sent", "packets", "injected", "stalls"))
    ratios = Ratios()
    ratios.add("injection", injected, seconds)
    ratios.add("traffic", sent, seconds)
    # Counters that saw far less than the job sent are not on its path, and say nothing about it.
    if sent is not None and packets is not None and injected is not None and sent >= injected / 2:
        unseen = grown("unseen") or 0
        ratios.add("traffic_ratio", sent, injected)
        ratios.add("other_traffic", sent - injected - unseen - _HEADER_BYTES * packets, seconds)
    ratios.add("stalls", stalls, seconds)
    ratios.add("stalls_per_byte", stalls, sent)
    if "backlog" in after:
        ratios.add("backlog", sum(after["backlog"].values()) * seconds, seconds)
    ratios.add("retransmits", grown("retransmits"), grown("segments"))
    ratios.add("steal", grown("stolen"), grown("cpu"))
    ratios.add("pressure", grown("pressure"), seconds)
    waited, watched = grown("waited"), len(after.get("waited", ()))
    ratios.add("cpu_wait", waited and max(waited - (grown("ours") or 0) * watched, 0), seconds * watched)
    ratios.add("preemptions", grown("preemptions"), seconds * len(after.get("preemptions", ())))
    return ratios
