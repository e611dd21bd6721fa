"""Adds up the memory of a host's ranks, their children and our own processes. A page that they share counts once."""

from collections.abc import Iterable, Mapping

from onlinetrace.online.pace import Pace
from onlinetrace.sources.live.memory_use import Held, held_by, shared_away

_TIME_PER_COST = 1000  # of learning what is shared, which the kernel works out page by page
_GROWTH = 1.25  # it is also learnt again whenever they have grown so much, which cannot happen often


class Tally:
    def __init__(self) -> None:
        self.held: dict[int, Held] = {}  # by process
        self._shared: dict[int, tuple[int, int]] = {}
        self._pace, self._most_when_divided = Pace(_TIME_PER_COST), 0

    def read(self, pids: Iterable[int]) -> Mapping[int, Held]:
        """Returns the readings before these."""
        before, self.held = self.held, {pid: held for pid in pids if (held := held_by(pid))}
        return before

    def divide(self) -> None:
        """Call this after `read`."""
        total = sum(held.resident for held in self.held.values())
        if self._pace.is_due or total > _GROWTH * self._most_when_divided:
            with self._pace.looking():
                self._shared = {pid: shared_away(pid) for pid in self.held}
            self._most_when_divided = max(total, self._most_when_divided)
        else:  # a new child has most of its pages from its parent
            self._shared = {pid: self._shared.get(pid) or self._inherited(pid) for pid in self.held}

    def resident(self, pids: list[int]) -> int:
        """One process alone has all of its pages, as `ps` shows them."""
        living = [pid for pid in pids if pid in self.held]
        divided = sum(self._shared[pid][0] for pid in living) if len(living) > 1 else 0
        return max(sum(self.held[pid].resident for pid in living) - divided, 0)

    def kept(self, pids: Iterable[int]) -> int:
        return sum(max(self.held[pid].kept - self._shared[pid][1], 0) for pid in pids if pid in self.held)

    def _inherited(self, pid: int) -> tuple[int, int]:
        return self.held[pid].resident, self.held[pid].kept
