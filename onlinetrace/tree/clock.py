"""Estimates the front-end's clock from timed round trips to the parent."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

_ROUNDS_KEPT = 64
_RECENT_ROUNDS = 8
# Quartz clocks differ by tens of parts per million. Without this prior, the noise of two early
# rounds would pass for a large drift.
_USUAL_DRIFT = 50e-6


def now() -> int:
    """This host's time in ns, on the clock that NTP does not steer."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


class _Sample(NamedTuple):
    at: int
    offset: int
    error: int


class Clock:
    """Front-end time is t + offset + drift * t. A new Clock is the front-end's own."""

    def __init__(self) -> None:
        self.offset = 0
        self.drift = 0.0
        self.error = 0
        self._rounds: deque[_Sample] = deque(maxlen=_ROUNDS_KEPT)
        self._best: _Sample | None = None

    @property
    def measured(self) -> bool:
        return bool(self._rounds)

    def convert(self, local: int) -> int:
        return local + self.offset + round(self.drift * local)

    def observe(self, sent: int, remote: int, received: int, remote_error: int) -> None:
        """Note a round trip. The parent read its clock during it, so half of it bounds the error."""
        middle = (sent + received) // 2
        sample = _Sample(middle, remote - middle, max(1, received - middle + remote_error))
        if self._best is None or sample.error < self._best.error:
            self._best = sample

    def end_round(self) -> None:
        """Keep the round's quickest trip, and fit a line in which slow trips count for little."""
        if self._best is None:
            return
        self._rounds.append(last := self._best)
        self._best = None
        relative = [(s.at - last.at, s.offset - last.offset, s.error) for s in self._rounds]
        at, offset, error = np.array(relative, float).T
        weight = error**-2
        mean_at, mean_offset = np.average(at, weights=weight), np.average(offset, weights=weight)
        spread = at - mean_at
        self.drift = float(
            weight @ (spread * (offset - mean_offset)) / (weight @ spread**2 + _USUAL_DRIFT**-2)
        )
        self.offset = last.offset + round(mean_offset - self.drift * (mean_at + last.at))
        residual = offset - mean_offset - self.drift * spread
        self.error = round((np.abs(residual) + error)[-_RECENT_ROUNDS:].min())
