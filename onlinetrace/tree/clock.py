"""Estimates the front-end's clock from timed round trips to the parent."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

from onlinetrace.tree.protocol import Pong

_ROUNDS_KEPT = 64
_RECENT_ROUNDS = 8
# Quartz clocks differ by tens of parts per million. Without this prior, the noise of two early
# rounds would pass for a large drift.
_USUAL_DRIFT = 50e-6


def now() -> int:
    """This host's time in ns, on the clock that NTP does not steer."""
    return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)


class _Round(NamedTuple):
    """What one round of pings has measured, in ns."""

    at: int
    offset: int
    error: int


class Clock:
    """Front-end time is t + offset + drift * t. A new Clock is the front-end's own."""

    def __init__(self) -> None:
        self.offset = 0
        self.drift = 0.0
        self.error = 0
        self._rounds: deque[_Round] = deque(maxlen=_ROUNDS_KEPT)
        self._trips: list[tuple[Pong, int]] = []

    @property
    def measured(self) -> bool:
        return bool(self._rounds)

    def convert(self, local: int) -> int:
        return local + self.offset + round(self.drift * local)

    def observe(self, pong: Pong, received: int) -> None:
        self._trips.append((pong, received))

    def end_round(self) -> None:
        """Fit a line through the rounds, in which the imprecise ones count for little."""
        # No message arrives before it leaves, so the quickest each way bound the offset on both sides.
        most = min(pong.arrived - pong.sent for pong, _ in self._trips)
        least = max(pong.left - received for pong, received in self._trips)
        pong, received = self._trips[-1]
        self._trips.clear()
        last = _Round(received, (least + most) // 2, abs(most - least) // 2 + pong.error + 1)
        self._rounds.append(last)
        relative = [(at - last.at, offset - last.offset, error) for at, offset, error in self._rounds]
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
