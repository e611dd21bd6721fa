"""Stretches of a trace that say nothing of the application, such as those in which the tracer writes its buffer.

One rank's stretch is taken out of every rank's time, since the others may be waiting for that rank.
"""

import numpy as np

from onlinetrace.arrays import Array


class LeftOut:
    def __init__(self) -> None:
        self._edges: list[int] = []  # each stretch's start and end, in nanoseconds

    def add(self, start: int, end: int) -> None:
        """In the order of their starts. They may overlap."""
        if self._edges and start <= self._edges[-1]:
            self._edges[-1] = max(self._edges[-1], end)
        elif start < end:
            self._edges += start, end

    def close_up(self, times: Array | int) -> Array:
        """What the trace's times become without the stretches."""
        if not self._edges:
            return np.asarray(times)
        edges = np.array(self._edges)
        removed = np.append(0, np.repeat(np.cumsum(edges[1::2] - edges[::2]), 2)[:-1])  # before each edge
        return np.asarray(times - np.rint(np.interp(times, edges, removed)).astype(np.int64))
