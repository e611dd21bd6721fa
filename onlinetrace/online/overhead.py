"""The overhead limit: meters our work, and says which of it the job can afford now.

On each host, our processes may take START seconds from the ranks, plus `limit` of the elapsed time. What cannot
be done later is always done, and windows then wait until it is paid for.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.transport import Transport

Work = Literal[
    "status",
    "window",
    "search",
    "region",
    "thorough_region",
    "outlier",
    "names",
    "functions",
    "hang",
    "report",
    "replays",
]
Need = Literal["routine", "unsettled", "change"]  # why a window is wanted

# In seconds.
START = 0.75
_LEFT_AT_START = 0.35  # for analysis, however slowly this machine has loaded our libraries
_MARGIN = 0.05  # for work that turns out dearer than the last time
_RESERVE = 0.35  # for the windows and the regions that new stages need at once
# A change of stage may borrow, since what it does not look at now is lost.
_TO_LEAVE: dict[Need, float] = {"routine": _RESERVE, "unsettled": 0, "change": -0.15}
_NEGLIGIBLE = 0.002  # waiting for so little would cost as much
_FIRST_COSTS: dict[Work, float] = {
    "region": 0.04,
    "thorough_region": 0.2,
    "outlier": 0.03,
    "functions": 0.03,
    "report": 0.01,
    "replays": 0.35,
}

_SPARE = 0.2  # of the limit, for each kind of work that can wait
_MOST_SPELLS = 1024  # of our work, whose starts and ends are remembered


class Overhead:
    """Costs are CPU seconds: the front-end's, and for each step those of the slowest host."""

    def __init__(
        self,
        limit: float | None,
        tree: Transport,
        ranks: RankTable,
        clock: Callable[[], int],
        cpu: Callable[[], float],
    ) -> None:
        self.limit = limit
        self.ended = False  # the ranks have, and nothing is taken from them any more
        self.skipped: set[str] = set()  # what the limit made us leave out, as the report names it
        self.totals: dict[Work, float] = defaultdict(float)
        self._tree, self._ranks, self._clock, self._cpu = tree, ranks, clock, cpu
        self._costs = dict(_FIRST_COSTS)
        # What was taken and does not count: a slow start, and work that the user ordered.
        self._excused: float | None = None
        self._used_at_reading = self._used()
        self._nested = 0.0  # the cost of the work that was metered inside the present one
        self._spells = deque([(0, clock())], maxlen=_MOST_SPELLS)

    @property
    def taken(self) -> float | None:
        """From the ranks of the host that has lost most. None for a recording."""
        if self._ranks.taken is None:
            return None
        since = 0 if self.ended else self._used() - self._used_at_reading
        return self._ranks.taken + self._ranks.contention * since

    @property
    def allowance(self) -> float | None:
        """The CPU seconds that a host may use in a second, if that is limited."""
        if self.limit is None or self._ranks.taken is None or not self._ranks.contention:
            return None
        return self.limit / self._ranks.contention

    @property
    def disturbs(self) -> bool:
        """Whether our work mostly holds a rank up."""
        return self._ranks.taken is not None and self._ranks.contention > 1 / 2

    def note_reading(self) -> None:
        """Call this when the hosts have just told their costs."""
        self._used_at_reading = self._used()

    def cost(self, work: Work) -> float:
        """What it would take from the ranks, going by the last time."""
        return self._costs.get(work, 0) * self._ranks.contention

    def affords(self, work: Work, last_chance: bool = False) -> bool:
        """For work that the report would be worse without. At its `last_chance` it may use the reserve."""
        return self._left() > self.cost(work) + (0 if last_chance else _RESERVE * self._ranks.contention)

    def spares(self, work: Work) -> bool:
        """For work that can wait. It gets no part of START, which a short job needs for its stages."""
        if self._left() == math.inf:
            return True
        spent = self.totals[work] * self._ranks.contention + self.cost(work)
        return self.affords(work) and spent <= _SPARE * self._earned()

    def seconds_until(self, work: Work, need: Need) -> float:
        """Until it is paid for, and leaves what its need must leave."""
        lacking = self.cost(work) + _TO_LEAVE[need] * self._ranks.contention - self._left()
        return lacking / self.limit if self.limit and lacking > _NEGLIGIBLE else 0.0

    @contextmanager
    def meter(self, work: Work, excused: bool = False) -> Iterator[None]:
        """Without the work metered inside it. Work that the user has ordered is `excused` from the limit."""
        began, used, outer, self._nested = self._clock(), self._used(), self._nested, 0.0
        try:
            yield
        finally:
            whole = self._used() - used
            self._costs[work] = whole - self._nested
            self.totals[work] += whole - self._nested
            self._nested = outer + whole
            if excused and self._excused is not None:
                self._excused += self.cost(work)
            while self._spells and self._spells[-1][0] >= began:
                self._spells.pop()
            self._spells.append((began, self._clock()))

    def delay(self, start: int, end: int) -> float:
        """The nanoseconds between two times for which we may have held a rank up."""
        if self._ranks.taken is None:
            return 0
        working = sum(max(min(until, end) - max(since, start), 0) for since, until in self._spells)
        return working * self._ranks.contention

    def _left(self) -> float:
        taken = self.taken
        if self.limit is None or taken is None or self.ended:
            return math.inf
        if self._excused is None:
            self._excused = max(taken - (START - _MARGIN - _LEFT_AT_START), 0)
        return START - _MARGIN + self._earned() + self._excused - taken

    def _earned(self) -> float:
        return (self.limit or 0) * self._ranks.seconds(self._clock())

    def _used(self) -> float:
        return self._cpu() + self._tree.host_cpu
