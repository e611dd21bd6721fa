"""Finds drift: an iteration that grows or shrinks little by little. Times are nanoseconds.

A stretch is cut into equal parts, each with its median. Of the steps from part to part, the larger half is left
out. Sudden changes are in those, and noise goes both ways, so only a gradual change remains.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from onlinetrace.arrays import Array

_PARTS, _LEFT_OUT = 8, 4
_CELLS = 128  # the loop's whole time is looked at this finely
_WIDTHS = (16, 8, 4, 2, 1)  # of a part, in cells: stretches from the whole time to a sixteenth of it
# A busy machine stretches the same work by up to about _LARGE, but in spells. So a smaller change is drift only
# while it takes a good share of the loop's time.
_SMALL, _LARGE = math.log(1.25), math.log(1.7)
_GOOD_SHARE = 0.5
_GRADUAL_SHARE = 0.4  # of the whole change; with less, the rest is sudden and this may be noise
_SLIGHT = math.log(1.05)  # within this, an iteration has not changed
_SHORTEST = 3e9  # caches and clock rates take about this long to settle
_FEWEST_SAMPLES = 2 * _PARTS  # fewer are in order by chance too often
_END_SAMPLES = 3  # the pace at either end is their median
_MOST_SAMPLES = 1024
_MOST_DRIFTS = 16


class DriftSpan(NamedTuple):
    start: int
    end: int
    first: float  # how long an iteration takes at the start
    last: float

    @property
    def growth(self) -> float:
        """A logarithm."""
        return math.log(self.last / self.first)


class Trend:
    """How long one loop's iterations took through the run."""

    def __init__(self) -> None:
        self.drifts: list[DriftSpan] = []
        self._large: list[DriftSpan] = []  # these stay, however long the run goes on
        self._times = self._lengths = np.zeros(0)
        self._next_search = -np.inf

    def add(self, times: Array, lengths: Array) -> None:
        """Samples in order. Those from before the latest are ignored."""
        new = times > self._times.max(initial=-np.inf)
        self._times = np.append(self._times, times[new])
        self._lengths = np.append(self._lengths, lengths[new])
        if len(self._times) > _MOST_SAMPLES:
            ends = np.arange(-_END_SAMPLES, _END_SAMPLES) % len(self._times)
            kept = np.union1d(self._nearest(_MOST_SAMPLES // 2), ends)
            self._times, self._lengths = self._times[kept], self._lengths[kept]
        if len(self._times) < _FEWEST_SAMPLES or self._times[-1] < self._next_search:
            return
        self._next_search = self._times[-1] + (self._times[-1] - self._times[0]) / _CELLS
        if np.ptp(np.log(self._lengths)) >= _SMALL / 2:
            self._search()

    def of_stretch(self, start: int, end: int) -> DriftSpan | None:
        """The iteration at either end of a stretch, if it drifts there."""
        if not any(drift.start < end and start < drift.end for drift in self.drifts):
            return None
        ends = self._between(start, end)
        return ends if ends and abs(ends.growth) > _SLIGHT else None

    def lengths(self, start: float, end: float) -> Array:
        return self._lengths[np.searchsorted(self._times, start) : np.searchsorted(self._times, end, "right")]

    def _between(self, start: float, end: float) -> DriftSpan | None:
        lengths = self.lengths(start, end)
        if len(lengths) < 2:
            return None
        count = min(_END_SAMPLES, len(lengths) // 2)
        return DriftSpan(
            int(start), int(end), float(np.median(lengths[:count])), float(np.median(lengths[-count:]))
        )

    def _nearest(self, cells: int) -> Array:
        """The sample nearest to each of so many evenly spaced times. To interpolate would make a step gradual."""
        grid = np.linspace(self._times[0], self._times[-1], cells)
        return np.searchsorted((self._times[1:] + self._times[:-1]) / 2, grid)

    def _search(self) -> None:
        levels = np.log(self._lengths[self._nearest(_CELLS)])
        edges = np.linspace(self._times[0], self._times[-1], _CELLS + 1)
        samples = np.searchsorted(self._times, edges)
        small: list[DriftSpan] = []
        for width in _WIDTHS:
            cells = _PARTS * width
            if edges[cells] - edges[0] < _SHORTEST:
                break
            enough = samples[cells:] - samples[:-cells] >= _FEWEST_SAMPLES - 1
            medians = np.sort(sliding_window_view(levels, width))[:, width // 2]
            for sign in 1, -1:
                change = _gradual(sign * medians, width) * enough
                self._large += self._stretches(change >= _LARGE, sign * levels, edges)
                if cells >= _GOOD_SHARE * _CELLS:
                    small += self._stretches(change >= _SMALL, sign * levels, edges)
        self._large = _joined(self._large)
        self.drifts = _joined(self._large + small)

    def _stretches(self, begins: Array, rising: Array, edges: Array) -> list[DriftSpan]:
        """One for each run of cells at which a drifting stretch `begins`, from its lowest to its highest."""
        drifts = []
        for first, end in (
            np.flatnonzero(np.diff(begins, prepend=False, append=False)).reshape(-1, 2).tolist()
        ):
            part = np.pad(rising[first : end + _CELLS - len(begins)], 2, "edge")
            smooth = np.sort(sliding_window_view(part, 5))[:, 2]
            low = first + np.flatnonzero(smooth <= smooth.min() + _SLIGHT)[0]
            high = first + np.flatnonzero(smooth >= smooth.max() - _SLIGHT)[-1]
            drifts.append(self._between(edges[low], edges[high + 1]))
        return [drift for drift in drifts if drift and abs(drift.growth) >= _SMALL / 2]


def _gradual(medians: Array, width: int) -> Array:
    """For the stretch that begins at each cell, the growth that its smallest steps would give over all of it."""
    parts = sliding_window_view(medians, (_PARTS - 1) * width + 1)[:, ::width]
    growth = _PARTS * np.sort(np.diff(parts))[:, :-_LEFT_OUT].mean(axis=1)
    return np.where(growth >= _GRADUAL_SHARE * (parts[:, -1] - parts[:, 0]), growth, 0)


def _joined(drifts: list[DriftSpan]) -> list[DriftSpan]:
    """Those that overlap and go the same way are one. The largest are kept."""
    joined: list[DriftSpan] = []
    for drift in sorted(drifts, key=lambda drift: (drift.growth > 0, drift.start)):
        before, sign = joined[-1] if joined else None, math.copysign(1, drift.growth)
        if not before or drift.start > before.end or sign * before.growth < 0:
            joined.append(drift)
        elif drift.end > before.end and sign * math.log(drift.last / before.last) > -_SLIGHT:
            joined[-1] = before._replace(end=drift.end, last=drift.last)
    return sorted(sorted(joined, key=lambda drift: abs(drift.growth))[-_MOST_DRIFTS:])
