"""Tells a job that was stopped from outside from a program that took long. Times are nanoseconds.

A rank's records show no difference. But we are stopped with the job, or else we see its lead rank stopped.
"""

from collections import deque

from onlinetrace.structure.pauses import LEAST_PAUSE

_LONGEST_TURN = 3e9  # the front-end looks up every two seconds
_WAKING = 1e9  # between the first and the last process of a job to be stopped, or to go on
_REMEMBERED = 8


class Suspensions:
    def __init__(self, now: int) -> None:
        self._awake = now
        self._absences: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED)
        self._stopped: int | None = None

    def note_awake(self, now: int) -> None:
        if now - self._awake > _LONGEST_TURN:
            self._absences.append((self._awake, now))
        self._awake = now

    def note_stopped_rank(self, now: int) -> None:
        self._stopped = now

    def explain(self, start: int, end: int, usual: float) -> bool:
        """Whether a suspension is why this took so much longer than usual."""
        if end - start - usual < LEAST_PAUSE:
            return False
        slack = usual + _WAKING
        return (self._stopped is not None and start < self._stopped < end) or any(
            left < start + slack and abs(back - end) < slack and back - left > end - start - slack
            for left, back in self._absences
        )
