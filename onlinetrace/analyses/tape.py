"""The agent's memory of one thread: what it has read so far, and what it saved from being overwritten."""

from collections import deque

import numpy as np

from onlinetrace import records
from onlinetrace.arrays import Array
from onlinetrace.buffers.ring import Ring
from onlinetrace.buffers.thread import ThreadMemory

_MOST_MARKS = 512


def join(parts: list[Array]) -> Array:
    """Records of one type, end to end. NumPy copies them much faster as bytes."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


class Backlog:
    """A ring, and a bounded copy of the records that it has overwritten or soon will."""

    def __init__(self, ring: Ring) -> None:
        self.ring = ring
        self.bytes = 0
        self.end = 0  # the number of the first record not yet copied
        self._parts: deque[tuple[int, Array]] = deque()

    @property
    def oldest(self) -> int:
        in_ring = max(self.ring.head - self.ring.capacity, 0)
        return min(self._parts[0][0], in_ring) if self._parts else in_ring

    def drain(self, most_bytes: float) -> Array:
        first, rows = self.ring.read(self.end)
        if first > self.end:
            self.forget(first)
        self._parts.append((first, rows))
        self.bytes += rows.nbytes
        self.end = first + len(rows)
        while self._parts and self.bytes > most_bytes:
            self.bytes -= self._parts.popleft()[1].nbytes
        return rows

    def forget(self, before: int) -> None:
        while self._parts and self._parts[0][0] + len(self._parts[0][1]) <= before:
            self.bytes -= self._parts.popleft()[1].nbytes
        self.end = max(self.end, before)

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        """The first record's number, and the records since then that have no gap between them."""
        first, rows = self.ring.read(since, until)
        if first == since or not self._parts or first > self.end:
            return first, rows
        saved = [part[max(since - start, 0) : max(first - start, 0)] for start, part in self._parts]
        return first - sum(map(len, saved)), join([*saved, rows])


class Tape:
    def __init__(self, rank: int, memory: ThreadMemory) -> None:
        self.rank = rank
        self.thread = memory.thread
        self.events = Backlog(memory.events)
        self.bursts = Backlog(memory.bursts)
        self.recent = np.zeros(0, records.EDGE)  # the totals of the last window that had any
        self.written = 0  # with --full, the first event that is in no region yet
        self._memory = memory
        self._totals = np.zeros(0, records.EDGE)
        self._bursts_taken = 0
        self._labels: deque[Array] = deque()
        self._marks: deque[tuple[int, int]] = deque(maxlen=_MOST_MARKS)

    def totals(self) -> Array:
        return self._memory.edges()

    def take_totals(self, now: int) -> Array:
        """The totals since the last call."""
        self._marks.append((now, self.events.ring.head))
        totals = self.totals()
        change = totals.view(np.uint8).copy().view(records.EDGE)
        for name in ("count", "burst_ticks", "call_ticks", "bytes"):
            change[name][: len(self._totals)] -= self._totals[name]
        self._totals = totals
        if change["count"].any():
            self.recent = change
        return change

    def new_bursts(self) -> Array:
        return self.bursts.read(self._bursts_taken)[1]

    def take_bursts(self) -> tuple[Array, int]:
        """The bursts since the last call, and how many more were overwritten."""
        first, rows = self.bursts.read(self._bursts_taken)
        lost, self._bursts_taken = first - self._bursts_taken, first + len(rows)
        self.bursts.forget(self._bursts_taken)
        return rows, lost

    def remember(self, labels: Array) -> None:
        """Keeps what is known of each burst for as long as its event can be read."""
        if len(labels):
            self._labels.append(labels)
        while self._labels and self._labels[0]["event"][-1] < self.events.oldest:
            self._labels.popleft()

    def labels(self, since: int) -> list[Array]:
        return [labels for labels in self._labels if labels["event"][-1] >= since]

    def bounds(self, start: int, end: int) -> tuple[int, int]:
        """Event numbers that enclose the two times."""
        since = max((head for time, head in self._marks if time < start), default=0)
        return since, min((head for time, head in self._marks if time > end), default=self.events.ring.head)
