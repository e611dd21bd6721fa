"""Follows a stage's iterations on a lead rank, and notices one that is far slower than the others."""

from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

from onlinetrace.online.stages.leaf import PACE, PERIOD
from onlinetrace.online.transport import Transport
from onlinetrace.online.windows.leaf import KINDS
from onlinetrace.structure.drift import Trend
from onlinetrace.structure.periods import Period

SLOW_FACTOR = 2.0
LEAST_EXCESS = 10e6  # nanoseconds; below it, a delay is the scheduler's everyday noise
_SPREADS = 5  # an outlier is so many times further from the median than the 90th percentile is
_REMEMBERED, _REMEMBERED_IN_DRIFT = 15, 3  # the windows that say what is typical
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


class Followed(NamedTuple):
    seconds: float | None = None  # the mean of the iterations that have ended
    slowest: Slow | None = None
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
    _suspect: Slow | None = None
    _reported_to: int = 0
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

    def leave_out(self, slow: Slow) -> None:
        self.iterations -= 1
        self.time -= slow.end - slow.start

    def outlier(self, slowest: Slow | None, longest: tuple[int, int] | None, last: bool) -> Slow | None:
        """The lead's slowest iteration, or else the `longest` burst of any rank: the lead need not feel that.

        A burst is judged once the lead has finished the iteration that it was in, which may hold more delay.
        """
        half = int(self.typical / 2)
        if longest and longest[1] - longest[0] > self.alarming:
            burst = Slow(longest[0] - half, longest[1] + half, self.typical)
            self._suspect = max(burst, self._suspect or burst, key=lambda slow: slow.excess)
        found, suspect = (
            slowest if slowest and slowest.end - slowest.start > self.alarming else None,
            self._suspect,
        )
        if suspect and (last or self.period["source"] != "calls" or self.followed_to >= suspect.end - half):
            self._suspect = None
            found = found or (suspect if suspect.start + half >= self._reported_to else None)
        if found:
            self._reported_to = found.end
        return found

    def follow(self, tree: Transport, now: int) -> Followed:
        """Takes in the iterations since the last call."""
        if self.period["source"] != "calls":
            return Followed()
        since = self.followed_to - 1000 - int(self.typical * (self.period["stride"] > 1))
        params = {
            "lead": self.lead,
            "period": self.period,
            "start": since,
            "end": now,
            "after": self.followed_to + 1000,
        }
        pace = tree.ask(PACE, params).value
        if not pace or not pace["count"]:
            return Followed(stopped=bool(pace and pace["stopped"]))
        self.trend.add(pace["times"], pace["lengths"])
        self.followed_to = pace["last"]
        self.iterations += pace["count"]
        self.time += pace["count"] * pace["mean"]
        if pace["count"] >= 3 or not self._recent:
            self._recent.append((pace["median"], pace["high"]))
        while self.trend.drifts and len(self._recent) > _REMEMBERED_IN_DRIFT:
            self._recent.popleft()
        start, end = pace["slowest"]
        return Followed(pace["mean"] / 1e9, Slow(start, end, self.typical), partial=pace["partial"])


def kinds_of_rank(tree: Transport) -> list[int]:
    """One rank of each kind, the commonest kind first."""
    return [
        rank
        for _, rank in sorted(
            (tree.ask(KINDS, None).value or {}).values(), key=lambda kind: (-kind[0], kind[1])
        )
    ]


def find_iterations(tree: Transport, start: int, end: int, thorough: bool) -> IterationTracker | None:
    """Of the commonest kinds of rank, the one with the longest period leads: the others' fit inside it."""
    params: dict[str, Any] = {"leads": kinds_of_rank(tree)[:_LEADS], "start": start, "end": end}
    found = tree.ask(PERIOD, params | {"most": _EVENTS_AT_MOST if thorough else _EVENTS_FIRST}).value or {}
    trackers = [IterationTracker(lead, found[lead], start) for lead in params["leads"] if found.get(lead)]
    if len(trackers) > 1 and _grade(trackers[1]) > _CLEARLY_LONGER * _grade(trackers[0]):
        return trackers[1]
    return trackers[0] if trackers else None


def _grade(tracker: IterationTracker) -> float:
    return tracker.period["seconds"] * (1 if tracker.period["source"] == "calls" else _RHYTHM_WORTH)
