"""The length of the union of intervals that arrive a few at a time, nearly in order."""

import numpy as np

from onlinetrace.arrays import Array

_OPEN = 4096  # so many of the latest stretches are kept, since a late interval may still overlap them


class Busy:
    def __init__(self) -> None:
        self._closed = 0
        self._start = self._end = np.zeros(0, np.int64)

    def add(self, spans: Array) -> None:
        if not len(spans):
            return
        start, end = np.append(self._start, spans["start"]), np.append(self._end, spans["end"])
        order = np.argsort(start)
        start, reach = start[order], np.maximum.accumulate(end[order])
        first = np.append(True, start[1:] > reach[:-1])
        start, end = start[first], reach[np.append(first[1:], True)]
        self._closed += int((end - start)[:-_OPEN].sum())
        self._start, self._end = start[-_OPEN:], end[-_OPEN:]

    @property
    def length(self) -> int:
        return self._closed + int((self._end - self._start).sum())
