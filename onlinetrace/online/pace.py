"""Spaces out a look at the ranks' processes, so that it costs them a fixed small part of their time."""

import contextlib
import time
from collections.abc import Iterator

# In seconds. The kernel counts CPU time in hundredths, and gives turns of a few thousandths.
SHORTEST_PAUSE = 0.25
# After so many seconds, pauses grow with the job's age, up to so many times.
_YOUTH, _MOST_PATIENCE = 5, 12


class Pace:
    """`time_per_cost` is the seconds that pass for each that is spent on looking, in a young job."""

    def __init__(self, time_per_cost: float) -> None:
        self._time_per_cost = time_per_cost
        self._due_at = self._last_cost = 0.0
        self._born = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    @contextlib.contextmanager
    def looking(self) -> Iterator[None]:
        """One costly look may have met cold caches or a busy machine, so it takes two to lengthen the pause."""
        began = time.thread_time()
        yield
        cost = time.thread_time() - began
        now = time.monotonic()
        patience = min(max((now - self._born) / _YOUTH, 1), _MOST_PATIENCE)
        pause = max(patience * self._time_per_cost * min(cost, self._last_cost), SHORTEST_PAUSE)
        self._due_at, self._last_cost = now + pause, cost
