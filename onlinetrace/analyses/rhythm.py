"""Follows a stage's iterations on a lead rank, and notices one that is far slower than the others."""

from collections import deque
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from onlinetrace.analyses.roster import Ask
from onlinetrace.structure.periods import Period

SLOW_FACTOR = 2.0
LEAST_EXCESS = 10e6  # nanoseconds; below it, a delay is the scheduler's everyday noise
_LEADS = 2
_EVENTS_FIRST, _EVENTS_AT_MOST = 30_000, 500_000


@dataclass(frozen=True)
class Slow:
    start: int
    end: int
    typical: float

    @property
    def excess(self) -> float:
        return self.end - self.start - self.typical


@dataclass
class Rhythm:
    lead: int
    period: Period
    followed_to: int
    iterations: int = 0
    time: float = 0
    _recent: deque[tuple[int, int]] = field(default_factory=lambda: deque(maxlen=15))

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
        return max(SLOW_FACTOR * typical, typical + LEAST_EXCESS, typical + 5 * (high - typical))

    def follow(self, ask: Ask, now: int) -> tuple[float | None, Slow | None]:
        """The mean seconds of the iterations since the last call, and the slowest if it is an outlier."""
        if self.period["source"] != "calls":
            return self.period["seconds"], None
        since = self.followed_to - 1000 - int(self.typical * (self.period["stride"] > 1))
        params = {
            "lead": self.lead,
            "period": self.period,
            "start": since,
            "end": now,
            "after": self.followed_to + 1000,
        }
        pace = ask("pace", params)
        if not pace:
            return None, None
        self.followed_to = pace["last"]
        self.iterations += pace["count"]
        self.time += pace["count"] * pace["mean"]
        if pace["count"] >= 3 or not self._recent:
            self._recent.append((pace["median"], pace["high"]))
        start, end = pace["slowest"]
        return pace["mean"] / 1e9, Slow(start, end, self.typical) if end - start > self.alarming else None


def kinds_of_rank(ask: Ask) -> list[int]:
    """One rank of each kind, the commonest kind first."""
    return [
        rank for _, rank in sorted((ask("kinds", None) or {}).values(), key=lambda kind: (-kind[0], kind[1]))
    ]


def find_rhythm(ask: Ask, start: int, end: int, thorough: bool) -> Rhythm | None:
    """Of the commonest kinds of rank, the one with the longest period leads: the others' fit inside it."""
    params: dict[str, Any] = {"leads": kinds_of_rank(ask)[:_LEADS], "start": start, "end": end}
    found = ask("period", params | {"most": _EVENTS_AT_MOST if thorough else _EVENTS_FIRST}) or {}
    rhythms = [Rhythm(lead, found[lead], start) for lead in params["leads"] if found.get(lead)]
    if len(rhythms) > 1 and _grade(rhythms[1]) > 1.5 * _grade(rhythms[0]):
        return rhythms[1]
    return rhythms[0] if rhythms else None


def _grade(rhythm: Rhythm) -> float:
    return rhythm.period["seconds"] * (1 if rhythm.period["source"] == "calls" else 0.01)
