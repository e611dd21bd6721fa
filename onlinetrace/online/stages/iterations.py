"""Finds a known loop's iterations in a lead rank's events, and the slow ones among very many."""

import math
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, mix
from onlinetrace.model.records import Flag, Op
from onlinetrace.model.source import Stream
from onlinetrace.online.host import Host, Rank
from onlinetrace.structure.periods import Period
from onlinetrace.structure.worst import longest, worst_rows

_MOST_PROBES = 2000  # events whose time is read in one look
_SHORTEST_PAUSE = 50e6  # nanoseconds between looks, since the host also ticks at every step
# Probes are not at the iterations' boundaries, so a delay that seems a little too short is looked into as well.
_SUSPICIOUS = 0.7


def iteration_starts(host: Host, rank: Rank, events: Array, period: Period, span: tuple[int, int]) -> Array:
    """As `EventSlice.sequence` would give them. This runs in every window, so it touches few columns."""
    rank.learn_sites()
    flags = np.ascontiguousarray(events["flags"])
    resumed = int(np.flatnonzero(flags & Flag.RESUMED).max(initial=0))
    rows = np.flatnonzero(events["op"][resumed:] != Op.POLL) + resumed
    at_site = np.flatnonzero((rank.site_ids == period["site"])[events["site"]][rows[1:]])
    before, calls = events.take(rows[at_site]), events.take(rows[at_site + 1])
    ends = host.to_job(calls["end"])
    anchors = mix(rank.site_ids[before["site"]], period["site"])[: len(calls)] == period["edge"]
    anchors &= (calls["flags"] & Flag.EXTRA == 0) & (ends > span[0]) & (ends <= span[1])
    return host.to_job(before["end"][anchors][:: period["stride"]])


def _ends_of(ring: Stream, numbers: Array) -> tuple[Array, Array]:
    """Those of these rising record numbers that are still in the ring, and their ends. No other record is touched."""
    ends, done = np.zeros(len(numbers), np.int64), 0
    while done < len(numbers):
        first, rows = ring.view(int(numbers[done]), int(numbers[-1]) + 1)
        low, done = np.searchsorted(numbers, [first, first + len(rows)]).tolist()
        ends[low:done] = rows["end"][numbers[low:done] - first]
    whole = numbers > ring.head - ring.capacity
    return numbers[whole], ends[whole]


class Loop(NamedTuple):
    """Lengths are nanoseconds."""

    lead: Rank
    period: Period
    events: int  # in an iteration, about
    typical: float
    alarming: float  # an iteration longer than this is slow


class Lookout:
    """Notices a lead rank's slow iterations between windows, before its ring overwrites them.

    Timing every iteration can cost more than the overhead limit allows. So it reads the time of about one event in
    each, and times the iterations only where those are far apart.
    """

    def __init__(self, host: Host) -> None:
        self.loop: Loop | None = None
        self._host = host
        self._next = 0  # the first event to look at
        self._known_to = 0  # the time until which iterations have been told of
        self._looked = 0
        self._slowest: list[list[int]] = []
        host.on_tick.append(self._look_and_alarm)

    def go_back(self, event: int, time: int) -> None:
        self._next, self._known_to, self._slowest = event, time, []

    def take(self, timed_to: int) -> list[list[int]]:
        """The starts and ends of the slowest since the last call. The caller has timed the latest itself."""
        self._look()
        slowest, self._slowest = self._slowest, []
        self._known_to = max([self._known_to, timed_to, *(end for _, end in slowest)])
        return slowest

    def _look_and_alarm(self) -> None:
        host, before = self._host, self._slowest
        if (now := host.now()) - self._looked < _SHORTEST_PAUSE:
            return
        self._looked = now
        self._look()
        if self._slowest is not before and host.alarming_burst is not None:
            start, end = self._slowest[0]
            host.alarmed |= end - start > host.alarming_burst

    def _look(self) -> None:
        if not (loop := self.loop):
            return
        host, margin = self._host, 2 * loop.events
        for low, high in self._suspects(loop):
            events = loop.lead.busiest.events.read(max(low - margin, 0), high + margin)[1]
            times = iteration_starts(host, loop.lead, events, loop.period, (0, host.now()))
            stretches = np.column_stack([times[:-1], times[1:]])
            slow = (np.diff(times) > loop.alarming) & (stretches.mean(axis=1) > self._known_to)
            if slow.any():
                self._slowest = longest([*self._slowest, *stretches[slow].tolist()])

    def _suspects(self, loop: Loop) -> list[list[int]]:
        """The first and last events of the new stretches that took longest, if they may hold a slow iteration."""
        ring = loop.lead.busiest.events.ring
        head = ring.head
        first = max(self._next, head - ring.capacity + 1)
        if head - first < 3 * loop.events:
            return []
        # The latest iterations are looked at again, since a slow one is known only when the next has begun.
        self._next = head - 2 * loop.events
        iterations_apart = math.ceil((head - first) / loop.events / _MOST_PROBES)
        probes = np.append(np.arange(first, head - 1, iterations_apart * loop.events), head - 1)
        probes, times = _ends_of(ring, probes)
        if len(probes) < 3:
            return []
        # Each stretch spans two steps, because a delay may lie on both sides of a probe.
        lengths = (times[2:] - times[:-2]) * self._host.tick_length
        delays = lengths - min(np.median(lengths), 2 * iterations_apart * loop.typical)
        return [
            probes[[row, row + 2]].tolist()
            for row in worst_rows(probes[:-2], probes[2:], delays)
            if delays[row] > _SUSPICIOUS * (loop.alarming - loop.typical)
        ]
