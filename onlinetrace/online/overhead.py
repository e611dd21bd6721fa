"""The overhead limit: meters our work, and says which of it the job can afford now.

Tracing may take START seconds from a host's ranks, plus `limit` of the elapsed time. What a new stage needs cannot be
done later, so it may borrow, and all other work then waits until that is paid back.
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
START = 0.4
_FOR_THE_END = 0.15  # set aside for the last report, for which the job waits
_USUAL_START = 0.15  # a machine that loads our libraries more slowly may borrow the rest too
# A job that never settles must leave something for one that changes.
_MAY_BORROW: dict[Need, float] = {"routine": 0, "unsettled": 0.45, "change": 0.6}
_NEGLIGIBLE = 0.002  # waiting for so little would cost as much
_FIRST_COSTS: dict[Work, float] = {
    "region": 0.04,
    "thorough_region": 0.2,
    "outlier": 0.03,
    "functions": 0.03,
    "report": 0.01,
    "replays": 0.08,
}

_SPARE = 0.2  # of the limit, for each kind of work that can wait
_MOST_FOR_WATCHING = 0.5  # of the limit: what the costs that never pause may keep from the analysis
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
        self.ended = False  # the ranks have, and the job waits for its last report
        self.skipped: set[str] = set()  # what the limit made us leave out, as the report names it
        self.totals: dict[Work, float] = defaultdict(float)
        self._tree, self._ranks, self._clock, self._cpu = tree, ranks, clock, cpu
        self._costs = dict(_FIRST_COSTS)
        self._excused = 0.0  # what was taken for work that the user ordered
        self._slow_start: float | None = None
        self._used_at_reading = self._used()
        self._nested = 0.0  # the cost of the work that was metered inside the present one
        self._spells = deque([(0, clock())], maxlen=_MOST_SPELLS)

    @property
    def contention(self) -> float:
        """The share of our CPU time that the job waits for."""
        return 1.0 if self.ended or not self._ranks.taken else self._ranks.taken.contention

    @property
    def taken_by_processes(self) -> float | None:
        """From the ranks of the host that has lost most, while they ran. None for a recording."""
        if not self._ranks.taken:
            return None
        since = 0 if self.ended else self._used() - self._used_at_reading
        return self._ranks.taken.by_processes + self.contention * since

    @property
    def allowed(self) -> float | None:
        """The seconds that tracing may have taken so far."""
        return None if self.limit is None else START + self._earned()

    @property
    def allowance(self) -> float | None:
        """The CPU seconds that a host may use in a second while its ranks run, if that is limited."""
        if self.limit is None or not self._ranks.taken or not self._ranks.taken.contention:
            return None
        return self.limit / self._ranks.taken.contention

    @property
    def disturbs(self) -> bool:
        """Whether our work has mostly held a rank up."""
        return self._ranks.taken is not None and self._ranks.taken.contention > 1 / 2

    def note_reading(self) -> None:
        """Call this when the hosts have just told their costs."""
        self._used_at_reading = self._used()

    def cost(self, work: Work) -> float:
        """What it would take from the ranks, going by the last time."""
        return self._costs.get(work, 0) * self.contention

    def affords(self, work: Work) -> bool:
        """Within the limit."""
        return self._lacking(work, "routine") <= 0

    def lends(self, work: Work) -> bool:
        """For work that cannot be done later."""
        return self.ended or self._lacking(work, "unsettled") <= 0

    def spares(self, work: Work) -> bool:
        """For work that can wait. It gets no part of START, which a short job needs for its stages."""
        if self._left() == math.inf or self.cost(work) <= _NEGLIGIBLE:
            return True
        spent = self.totals[work] * self.contention + self.cost(work)
        return self.affords(work) and spent <= _SPARE * self._earned()

    def seconds_until(self, work: Work, need: Need) -> float:
        """Until it is paid for, but for what its need may borrow."""
        lacking = self._lacking(work, need)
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
            if excused:
                self._excused += self.cost(work)
            while self._spells and self._spells[-1][0] >= began:
                self._spells.pop()
            self._spells.append((began, self._clock()))

    def delay(self, start: int, end: int) -> float:
        """The nanoseconds between two times for which we may have held a rank up."""
        if self._ranks.taken is None:
            return 0
        working = sum(max(min(until, end) - max(since, start), 0) for since, until in self._spells)
        return working * self._ranks.taken.contention

    def _lacking(self, work: Work, need: Need) -> float:
        left, cost = self._left(), self.cost(work)
        loan = _MAY_BORROW[need] and _MAY_BORROW[need] + (self._slow_start or 0)
        return 0 if cost < _NEGLIGIBLE * (1 - self.contention) else cost - loan - left

    def _left(self) -> float:
        taken, by_processes, allowed = self._ranks.taken, self.taken_by_processes, self.allowed
        if taken is None or by_processes is None or allowed is None:
            return math.inf
        if self._slow_start is None:
            self._slow_start = max(taken.at_start + by_processes - _USUAL_START, 0)
        # No waiting lessens these, so beyond their share they would put off all windows for ever.
        looks = min((self.totals["hang"] + self.totals["status"]) * taken.contention, by_processes)
        watching = min(taken.by_readings + taken.by_sampler + looks, _MOST_FOR_WATCHING * allowed)
        return allowed - _FOR_THE_END + self._excused - taken.at_start - (by_processes - looks) - watching

    def _earned(self) -> float:
        return (self.limit or 0) * self._ranks.seconds(self._clock())

    def _used(self) -> float:
        return self._cpu() + self._tree.host_cpu
