"""The agent's memory of one thread: what it has read so far, and what it saved from being overwritten."""

from collections import deque
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, join
from onlinetrace.model import records
from onlinetrace.model.source import Stream
from onlinetrace.online.burst_reader import BurstReader

_MOST_MARKS = 512


class _Mark(NamedTuple):
    """How many records there were at a time."""

    time: int
    bursts: int
    events: int


class Backlog:
    """A ring, and a bounded copy of the records that it has overwritten or soon will."""

    def __init__(self, ring: Stream) -> None:
        self.ring = ring
        self.bytes = 0
        self.end = 0  # the number of the first record not yet copied
        self._parts: deque[tuple[int, Array]] = deque()

    def drain(self, most_bytes: float) -> None:
        first, rows = self.ring.read(self.end)
        if first > self.end:
            self.forget(first)
        self._parts.append((first, rows))
        self.bytes += rows.nbytes
        self.end = first + len(rows)
        while self._parts and self.bytes > most_bytes:
            self.bytes -= self._parts.popleft()[1].nbytes

    def forget(self, before: int) -> None:
        while self._parts and self._parts[0][0] + len(self._parts[0][1]) <= before:
            self.bytes -= self._parts.popleft()[1].nbytes
        self.end = max(self.end, before)

    def last(self) -> tuple[int, Array]:
        """The latest record's number, and that record if there is one."""
        head = self.ring.head
        return self.ring.read(max(head - 1, 0), head)

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        """The first record's number, and the records since then that have no gap between them."""
        first, rows = self.ring.read(since, until)
        if first == since or not self._parts or first > self.end:
            return first, rows
        last = first if until is None else min(first, until)
        saved = [part[max(since - start, 0) : max(last - start, 0)] for start, part in self._parts]
        return max(since, min(self._parts[0][0], first)), join([*saved, rows])


class StreamReader:
    def __init__(self, rank: int, calls: Stream, bursts: Stream) -> None:
        self.rank = rank
        self.thread = calls.lane
        self.events = Backlog(calls)
        self.bursts = Backlog(bursts)
        self.window_bursts = BurstReader(bursts, rank)
        self.recent = np.zeros(0, records.EDGE)  # the totals of the last window that had any
        self.written = 0  # with --full, the first event that is in no region yet
        self.taken = np.zeros(0, records.EDGE)  # the totals at the end of the last window
        self.taken_at = 0  # and the number of events then
        self._marks: deque[_Mark] = deque(maxlen=_MOST_MARKS)

    def totals(self) -> Array:
        return self.events.ring.totals()

    def take_totals(self, now: int) -> Array:
        """The totals since the last call."""
        self._marks.append(self._mark(now))
        totals = self.totals()
        change = totals.view(np.uint8).copy().view(records.EDGE)
        for name in ("count", "burst_ticks", "call_ticks", "bytes"):
            change[name][: len(self.taken)] -= self.taken[name]
        self.taken, self.taken_at = totals, self._marks[-1].events
        if change["count"].any():
            self.recent = change
        return change

    def bursts_from(self, event: int) -> tuple[Array, int]:
        """The bursts from the one before an event on, and the first event whose burst is not overwritten."""
        since = self._burst_before(event)
        first, rows = self.bursts.read(since)
        known = event if first == since or not len(rows) else int(rows["event"][0])
        return rows[np.searchsorted(rows["event"], event) :], known

    def forget(self, event: int) -> None:
        """Frees what was saved from before an event."""
        self.events.forget(event)
        self.bursts.forget(self._burst_before(event))

    def bounds(self, start: int, end: int) -> tuple[int, int]:
        """Event numbers that enclose the two times."""
        since = max((mark.events for mark in self._marks if mark.time < start), default=0)
        return since, min(
            (mark.events for mark in self._marks if mark.time > end), default=self.events.ring.head
        )

    def _mark(self, time: int) -> _Mark:
        return _Mark(time, self.bursts.ring.head, self.events.ring.head)

    def _burst_before(self, event: int) -> int:
        """At the latest. An event has at most one burst, which may be written before it."""
        bounds = (mark.bursts - max(mark.events - event, 0) - 1 for mark in (*self._marks, self._mark(0)))
        return max(0, *bounds)
