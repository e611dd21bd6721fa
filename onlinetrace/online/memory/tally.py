"""Adds up the memory of a host's ranks, their children and our own processes. A page that they share counts once."""

from collections.abc import Collection, Iterable

from onlinetrace.online.pace import Pace
from onlinetrace.sources.live.memory_use import Held, held_by, shared_away

_TIME_PER_COST = 1000  # of learning what is shared, which the kernel works out page by page
# It is also learnt when the whole, or its shared memory, has passed its record by so much of the whole. That is seldom.
_GROWTH, _SHARED_GROWTH = 0.25, 0.03


class Tally:
    def __init__(self) -> None:
        self.held: dict[int, Held] = {}  # by process
        self.passing = 0  # what they held for a while since the reading before, as their new peaks show
        self._shared: dict[int, tuple[int, int]] = {}
        self._pace, self._most, self._most_shareable = Pace(_TIME_PER_COST), 0, 0

    def read(self, pids: Iterable[int]) -> None:
        """Call `divide` next."""
        before, self.held = self.held, {pid: held for pid in pids if (held := held_by(pid))}
        self.passing = sum(
            (held.peak - held.resident) * max(before[pid].kept - self._shared[pid][1], 0) // before[pid].kept
            for pid, held in self.held.items()
            if pid in before and held.peak > before[pid].peak and before[pid].kept
        )

    def divide(self, related: Collection[int]) -> None:
        """`related` are those that may share pages by a fork. Others are read only if they have much shared memory."""
        total = sum(held.resident for held in self.held.values())
        shareable = sum(held.shareable for held in self.held.values())
        has_grown = (
            total - self._most > _GROWTH * total or shareable - self._most_shareable > _SHARED_GROWTH * total
        )
        if has_grown or self._pace.is_due:
            with self._pace.looking():
                self._shared = {
                    pid: shared_away(pid, held)
                    if pid in related or held.shareable > _SHARED_GROWTH * held.kept
                    else (0, 0)
                    for pid, held in self.held.items()
                }
            self._most, self._most_shareable = max(total, self._most), max(shareable, self._most_shareable)
        else:  # a new child has most of its pages from its parent
            self._shared = {
                pid: self._shared.get(pid, (held.resident, held.kept)) for pid, held in self.held.items()
            }

    def resident(self, pids: list[int]) -> int:
        """One process alone has all of its pages, as `ps` shows them."""
        living = [pid for pid in pids if pid in self.held]
        divided = sum(self._shared[pid][0] for pid in living) if len(living) > 1 else 0
        return max(sum(self.held[pid].resident for pid in living) - divided, 0)

    def kept(self) -> int:
        return sum(max(held.kept - self._shared[pid][1], 0) for pid, held in self.held.items())
