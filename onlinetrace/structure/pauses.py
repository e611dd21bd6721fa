"""Long stretches in which a loop did not get on. Times are nanoseconds."""

from collections.abc import Iterator
from typing import NamedTuple

# A pause is far beyond a hiccup of the scheduler, and far beyond what the same code usually takes.
LEAST_PAUSE, PAUSE_FACTOR = 1e9, 10
RECURRING = 3  # so many make a period, and are then part of what the program does
_MOST_PAUSES = 64


class Pause(NamedTuple):
    start: int
    end: int
    suspended: bool = False  # the job was stopped from outside


def is_pause(length: float, usual: float) -> bool:
    return length - usual >= LEAST_PAUSE and length >= PAUSE_FACTOR * usual


class Pauses:
    """The latest ones. Those that overlap are one."""

    def __init__(self) -> None:
        self._pauses: list[Pause] = []

    def __len__(self) -> int:
        return len(self._pauses)

    def __iter__(self) -> Iterator[Pause]:
        return iter(self._pauses)

    def add(self, pause: Pause) -> None:
        same = self.within(pause.start, pause.end)
        starts, ends, suspended = zip(pause, *same, strict=True)
        others = [other for other in self._pauses if other not in same]
        self._pauses = [*others, Pause(min(starts), max(ends), any(suspended))][-_MOST_PAUSES:]

    def within(self, start: int, end: int) -> list[Pause]:
        return [pause for pause in self._pauses if pause.start < end and start < pause.end]

    def was_suspended(self, start: int, end: int) -> bool:
        return any(pause.suspended for pause in self.within(start, end))

    def time(self, start: int, end: int) -> int:
        return sum(min(pause.end, end) - max(pause.start, start) for pause in self.within(start, end))
