"""Follows a stage's iterations on a lead rank, and notices one that is far slower than the others."""

from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.stages.leaf import PACE, PERIOD, PaceRequest, PeriodRequest, Watch
from onlinetrace.online.transport import Transport
from onlinetrace.online.windows.leaf import KINDS
from onlinetrace.structure.drift import Trend
from onlinetrace.structure.periods import Period
from onlinetrace.structure.worst import MOST_WORST

SLOW_FACTOR = 2.0
LEAST_EXCESS = 10e6  # nanoseconds; below it, a delay is the scheduler's everyday noise
_SPREADS = 5  # an outlier is so many times further from the median than the 90th percentile is
_REMEMBERED, _REMEMBERED_IN_DRIFT = 15, 3  # the windows that say what is typical
_FEWEST_TO_REMEMBER = 3  # iterations in such a window; the median of fewer may be a slow one
_CLOCK_SLACK = 1000  # nanoseconds by which a boundary may have moved when it is read again
_LEADS = 2
_CLEARLY_LONGER = 1.5  # the commonest kind of rank leads, unless the next has a period this much longer
_RHYTHM_WORTH = 0.01  # a period of calls gives exact boundaries, so it beats a much longer one of bursts
_EVENTS_FIRST, _EVENTS_AT_MOST = 30_000, 500_000


@dataclass(frozen=True)
class Slow:
    start: int
    end: int
    typical: float

    @property
    def excess(self) -> float:
        return self.end - self.start - self.typical

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2

    def in_seconds(self, ranks: RankTable) -> tuple[float, float, float, float]:
        """The `start`, `duration`, `typical` and `excess` of its entry in the report."""
        return ranks.seconds(self.start), (self.end - self.start) / 1e9, self.typical / 1e9, self.excess / 1e9

    def is_same(self, other: "Slow") -> bool:
        """Whether both are one delay, as two ranks or two looks saw it."""
        return self.start <= other.middle <= self.end or other.start <= self.middle <= other.end


class Followed(NamedTuple):
    seconds: float | None = None  # the mean of the iterations that have ended
    slowest: tuple[Slow, ...] = ()  # which need not be slow
    stopped: bool = False  # the lead is, by a signal
    partial: bool = False  # only the latest iterations were looked at


@dataclass
class IterationTracker:
    lead: int
    period: Period
    followed_to: int
    iterations: int = 0
    time: float = 0
    trend: Trend = field(default_factory=Trend)  # shared by all trackers of one loop
    look_back_to: int | None = None  # for slow iterations, at the next `follow`
    suspects: tuple[Slow, ...] = ()  # long bursts in an iteration that the lead has not finished
    sure: tuple[int, float] = (0, 0)  # `iterations` and `time`, without any that may be the next stage's
    _recent: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=_REMEMBERED))

    @property
    def typical(self) -> float:
        """Nanoseconds an outer iteration takes."""
        return median(usual for usual, _ in self._recent) if self._recent else self.period["seconds"] * 1e9

    @property
    def mean_seconds(self) -> float:
        return self.time / self.iterations / 1e9 if self.iterations else self.period["seconds"]

    @property
    def alarming(self) -> float:
        """An iteration longer than this is an outlier. Irregular iterations are given more room."""
        typical = self.typical
        high = median(high for _, high in self._recent) if self._recent else typical
        return max(SLOW_FACTOR * typical, typical + LEAST_EXCESS, typical + _SPREADS * (high - typical))

    @property
    def loop(self) -> tuple[int, int]:
        return self.period["edge"], self.period["stride"]

    def period_in(self, start: int, end: int) -> Period:
        """The period, with its seconds in that stretch if they drift."""
        lengths = self.trend.lengths(start, end).tolist() if self.trend.drifts else []
        return self.period | {"seconds": median(lengths) / 1e9} if lengths else self.period

    def end_stage(self) -> None:
        if self.sure[0]:
            self.iterations, self.time = self.sure

    def leave_out(self, slow: Slow) -> None:
        self.iterations -= 1
        self.time -= slow.end - slow.start

    def outliers(self, slowest: list[Slow], bursts: list[tuple[int, int]], last: bool) -> list[Slow]:
        """Those that are too slow of the lead's iterations, and then of any rank's bursts, which it need not feel.

        A burst is judged once the lead has finished the iteration that it was in, which may hold more delay.
        """
        half = int(self.typical / 2)
        long = [
            Slow(start - half, end + half, self.typical)
            for start, end in bursts
            if end - start > self.alarming
        ]
        suspects = sorted([*self.suspects, *long], key=lambda slow: -slow.excess)[:MOST_WORST]
        can_wait = not last and self.period["source"] == "calls"
        self.suspects = tuple(slow for slow in suspects if can_wait and self.followed_to < slow.end - half)
        return [
            *(slow for slow in slowest if slow.end - slow.start > self.alarming),
            *(slow for slow in suspects if slow not in self.suspects),
        ]

    def follow(self, tree: Transport, now: int, looks_out: bool = True) -> Followed:
        """Takes in the iterations since the last call. The hosts look out for the slow ones of one tracker."""
        if self.period["source"] != "calls":
            return Followed()
        watch = Watch(since=self.look_back_to, typical=self.typical, alarming=self.alarming)
        request = PaceRequest(
            lead=self.lead,
            period=self.period,
            start=self.followed_to - _CLOCK_SLACK - int(self.typical * (self.period["stride"] > 1)),
            after=self.followed_to + _CLOCK_SLACK,
            end=now,
            watch=watch if looks_out else None,
        )
        if not (pace := tree.ask(PACE, request).value):
            return Followed()
        self.look_back_to = None
        if not (ended := pace["iterations"]):
            return Followed(slowest=self._as_slow(pace["slowest"]), stopped=pace["stopped"])
        self.trend.add(ended["times"], ended["lengths"])
        self.followed_to = ended["last"]
        self.iterations += ended["count"]
        self.time += ended["count"] * ended["mean"]
        if ended["count"] >= _FEWEST_TO_REMEMBER or not self._recent:
            self._recent.append((ended["median"], ended["high"]))
        while self.trend.drifts and len(self._recent) > _REMEMBERED_IN_DRIFT:
            self._recent.popleft()
        return Followed(ended["mean"] / 1e9, self._as_slow(pace["slowest"]), partial=ended["partial"])

    def _as_slow(self, stretches: list[list[int]]) -> tuple[Slow, ...]:
        return tuple(Slow(start, end, self.typical) for start, end in stretches)


def kinds_of_rank(tree: Transport) -> list[int]:
    """One rank of each kind, the commonest kind first."""
    kinds = (tree.ask(KINDS, None).value or {}).values()
    return [kind["lowest"] for kind in sorted(kinds, key=lambda kind: (-kind["count"], kind["lowest"]))]


def find_iterations(tree: Transport, start: int, end: int, thorough: bool) -> IterationTracker | None:
    """Of the commonest kinds of rank, the one with the longest period leads: the others' fit inside it."""
    leads, most = kinds_of_rank(tree)[:_LEADS], _EVENTS_AT_MOST if thorough else _EVENTS_FIRST
    periods = tree.ask(PERIOD, PeriodRequest(leads=leads, start=start, end=end, most=most)).value or {}
    trackers = [IterationTracker(lead, period, start) for lead in leads if (period := periods.get(lead))]
    if len(trackers) > 1 and _grade(trackers[1]) > _CLEARLY_LONGER * _grade(trackers[0]):
        return trackers[1]
    return trackers[0] if trackers else None


def _grade(tracker: IterationTracker) -> float:
    return tracker.period["seconds"] * (1 if tracker.period["source"] == "calls" else _RHYTHM_WORTH)
