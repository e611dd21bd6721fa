"""Reads a thread's bursts for the next window: all of them, or a sample that keeps their time."""

from dataclasses import dataclass

import numpy as np

from onlinetrace.arrays import Array, join
from onlinetrace.model.records import BURST
from onlinetrace.model.source import Stream


@dataclass
class TakenBursts:
    rows: Array
    weights: Array  # how many bursts each row stands for
    seen: int  # how many the rows were taken from
    lost: int  # were overwritten


class BurstReader:
    def __init__(self, ring: Stream, seed: int) -> None:
        self.bytes = 0
        self._ring = ring
        self._seed = seed
        self._next = self._seen = self._lost = 0
        self._parts: list[tuple[Array, Array]] = []

    @property
    def unread(self) -> int:
        return self._ring.head - self._next

    @property
    def waiting(self) -> int:
        """How many have ended since the last `take`."""
        return self._seen + self._lost + self.unread

    def read(self, step: float, whole_tail: int = 0) -> Array:
        """Takes one burst in each `step` ticks of them, or all if that is 0. The last few may be taken whole."""
        head, read = self._ring.head, []
        while step and self._next < head - whole_tail:
            first, rows = self._ring.view(self._next, head - whole_tail)
            chosen, weights = sample_by_time(rows["end"] - rows["start"], step, (self._seed, first))
            taken = rows.take(chosen)
            sound = first + chosen > self._ring.head - self._ring.capacity
            read.append(self._add(first, len(rows), taken[sound], weights[sound]))
        first, rows = self._ring.read(self._next, head)
        return join([*read, self._add(first, len(rows), rows, np.ones(len(rows)))])

    def shrink(self, most_bytes: float) -> None:
        while self._parts and self.bytes > most_bytes:
            rows, weights = self._parts.pop(0)
            count = min(round(weights.sum()), self._seen)
            self.bytes -= rows.nbytes
            self._seen -= count
            self._lost += count

    def take(self) -> TakenBursts:
        """What was read since the last call."""
        rows, weights = zip((np.zeros(0, BURST), np.zeros(0)), *self._parts, strict=True)
        taken = TakenBursts(join(list(rows)), np.concatenate(weights), self._seen, self._lost)
        self._parts, self.bytes, self._seen, self._lost = [], 0, 0, 0
        return taken

    def _add(self, first: int, count: int, rows: Array, weights: Array) -> Array:
        self._lost += first - self._next
        self._seen += count
        self._next = first + count
        if len(rows):
            self._parts.append((rows, weights))
            self.bytes += rows.nbytes
        return rows


def sample_by_time(lengths: Array, step: float, seed: tuple[int, int]) -> tuple[Array, Array]:
    """The rows that are taken, and how many each stands for, without bias.

    Those of at least `step` all are. The others lie end to end, and each `step` of them has one random point.
    """
    long = np.flatnonzero(lengths >= step)
    ends = np.maximum(lengths, 0)  # a row that is being overwritten can have any length
    ends[long] = 0
    ends.cumsum(out=ends)
    total = int(ends[-1]) if len(ends) else 0
    count = int(np.ceil(total / step))
    points = (np.arange(count) + np.random.default_rng(seed).random(count)) * (total / max(count, 1))
    short, hits = np.unique(np.searchsorted(ends, points.astype(np.int64), "right"), return_counts=True)
    rows = np.concatenate([long, short])
    weights = np.concatenate([np.ones(len(long)), hits * (total / max(count, 1)) / lengths[short]])
    order = np.argsort(rows)
    return rows[order], weights[order]
