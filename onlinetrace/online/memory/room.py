"""Watches the memory that is left on a host, the more often the sooner it may run out. Sizes are bytes."""

from onlinetrace.sources.live.memory_use import HostMemory

_LOOKS_UNTIL_FULL = 20
# Seconds between readings. After the second, any tick will take one. No tick is asked for later than the third.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _NO_HURRY = 0.02, 0.25, 10.0
# We leave when there is less room than this, or than a leak will take before we have gone.
_LEAST_ROOM, _SECONDS_TO_LEAVE = 50_000_000, 0.1
# From this room on, a report is wanted whenever it has fallen to this part of what it was at the last.
_TIGHT, _BETWEEN_REPORTS = 500_000_000, 2 / 3


class Room:
    """Times are seconds."""

    def __init__(self, now: float) -> None:
        self.memory = HostMemory()
        self.left = self.least = self._at_report = self.memory.room()
        self._read_at, self._pause = now, _LONGEST_PAUSE

    def is_due(self, now: float) -> bool:
        return now - self._read_at >= min(self._pause, _LONGEST_PAUSE)

    def seconds_to_reading(self, now: float) -> float:
        return max(self._read_at + self._pause - now, 0)

    def read(self, now: float, left_to_a_rank: float) -> None:
        """Only a new low is hurried after, so memory that comes and goes in each step costs us nothing."""
        self.left = self.memory.room()
        rate = (self.least - self.left) / max(now - self._read_at, _SHORTEST_PAUSE)
        self.least, self._read_at, self._pause = (
            min(self.left, self.least),
            now,
            min(2 * self._pause, _NO_HURRY),
        )
        if rate > 0:
            self.hurry(min(self.left, left_to_a_rank) / rate)

    def hurry(self, full_in: float) -> None:
        self._pause = max(min(full_in / _LOOKS_UNTIL_FULL, self._pause), _SHORTEST_PAUSE)

    def is_short(self, leak: float) -> bool:
        """`leak` is in bytes a second."""
        return self.left < max(_LEAST_ROOM, _SECONDS_TO_LEAVE * leak)

    def take_wish_for_report(self) -> bool:
        """Any report may be the last."""
        if is_wanted := self.left < min(_TIGHT, _BETWEEN_REPORTS * self._at_report):
            self._at_report = self.left
        return is_wanted
