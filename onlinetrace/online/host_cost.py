"""What our processes have taken from a host's ranks: their CPU time, but for that on a core which was free."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_LEAST_INTERVAL = 0.3  # seconds; the kernel counts idle time in hundredths


class Taken(NamedTuple):
    """The seconds that a host's ranks have lost to us so far, without the fixed cost of each call."""

    whole: float  # first, since hosts are compared by it
    by_processes: float
    by_readings: float  # in the mean rank
    by_sampler: float  # likewise
    at_start: float
    contention: float  # the share of our processes' latest CPU time that no free core was there for


def cpu_seconds(pid: int) -> float:
    """Of all threads of a process, or 0 once it has gone."""
    try:
        return time.clock_gettime((~pid << 3) | 2)  # the kernel's id for a process's CPU clock
    except OSError:
        return 0.0


def idle_seconds() -> dict[int, float]:
    """Of each CPU."""
    tick = os.sysconf("SC_CLK_TCK")
    lines = (line.split(None, 6) for line in Path("/proc/stat").read_text().splitlines()[1:])
    return {int(line[0][3:]): (int(line[4]) + int(line[5])) / tick for line in lines if line[0][:3] == "cpu"}


class HostCost:
    """`helpers` gives the ids of our other processes on this host. `before` is our CPU time when MPI started.

    `start_delay` is the seconds for which a rank waited for us before it could start.
    """

    def __init__(
        self,
        helpers: Callable[[], list[int]],
        before: float,
        cpu: Callable[[int], float] = cpu_seconds,
        idle: Callable[[], dict[int, float]] = idle_seconds,
        clock: Callable[[], float] = time.monotonic,
        start_delay: float = 0,
    ) -> None:
        self.start_delay = start_delay
        self.contention = 1.0  # the share of our latest CPU time that no free core was there for
        self._helpers, self._cpu, self._idle, self._clock = helpers, cpu, idle, clock
        self._before, self._allowed = before, os.sched_getaffinity(0)
        self._used: dict[int, float] = {}
        self._settled = self._charged = 0.0  # CPU time whose contention is known, and what it took from ranks
        self._time, self._idle_before = clock(), idle()

    def processes(self) -> list[int]:
        """Ours, on this host."""
        return [os.getpid(), *self._helpers()]

    def used(self) -> float:
        for pid in self.processes():
            self._used[pid] = max(self._cpu(pid), self._used.get(pid, 0))
        return sum(self._used.values()) - self._before

    def taken(self) -> float:
        """Seconds so far."""
        used, now = self.used(), self._clock()
        if now - self._time >= _LEAST_INTERVAL:
            idle, new = self._idle(), used - self._settled
            cpus = self._allowed & idle.keys() & self._idle_before.keys()
            freest = max((idle[cpu] - self._idle_before[cpu] for cpu in cpus), default=0)
            # A core that only we kept busy was free. What was used before we looked was not in this interval.
            without_us = now - self._time - (new if self._settled else 0)
            self.contention = 1 - min(freest / max(without_us, _LEAST_INTERVAL / 3), 1)
            self._charged += self.contention * new
            self._settled, self._time, self._idle_before = used, now, idle
        return self._charged + self.contention * (used - self._settled)
