"""Decides when the machine was disturbed, and keeps those stretches of time."""

from collections.abc import Mapping
from itertools import chain

from msgspec.structs import replace

from onlinetrace.model.machine import Disturbance
from onlinetrace.model.notices import Notice
from onlinetrace.online.context.leaf import Peak

# Shares of a host's time. The counters behind them move in steps of up to 10 ms, so windows must be longer.
_LIMITS = {"steal": 0.05, "cpu_wait": 0.10}
_SHORTEST_WINDOW = 0.25
# Other traffic disturbs when packets were held up, and it is this much of all traffic and bytes a second.
_OTHER_SHARE, _OTHER_RATE = 0.2, 1e6
_MOST_STRETCHES = 16  # for each cause
_WORTH_A_WARNING = 0.1  # of the run


class Disturbances:
    def __init__(self) -> None:
        self._elapsed = 0.0
        self._watched = 0.0
        self._disturbed = 0.0
        self._by_cause: dict[str, list[Disturbance]] = {}

    def add(self, elapsed: float, hosts: int, sums: Mapping[str, float], worst: Mapping[str, Peak]) -> None:
        """One window: network metrics summed over hosts, and CPU metrics of the worst host."""
        start, self._elapsed = self._elapsed, elapsed
        length = elapsed - start
        if length < _SHORTEST_WINDOW or not (worst or sums):
            return
        new = [
            Disturbance(start, elapsed, length, cause, peak["share"], peak["host"])
            for cause, peak in worst.items()
            if peak["share"] >= _LIMITS[cause]
        ]
        other = sums.get("other_traffic", 0)
        much = other >= max(_OTHER_SHARE * sums.get("traffic", 0), _OTHER_RATE * hosts)
        if hosts > 1 and much and (sums.get("stalls") or sums.get("retransmits")):
            new.append(Disturbance(start, elapsed, length, "network", other / hosts, None))
        self._watched += length
        self._disturbed += length if new else 0
        for stretch in new:
            _append(self._by_cause.setdefault(stretch.cause, []), stretch)

    def share(self) -> float | None:
        return self._disturbed / self._watched if self._watched else None

    def stretches(self) -> list[Disturbance]:
        return sorted(chain(*self._by_cause.values()), key=lambda stretch: stretch.start)

    def notices(self) -> list[Notice]:
        """One for the whole, and one for each cause that matters."""
        causes = [
            _notice(cause, stretches)
            for cause, stretches in self._by_cause.items()
            if sum(stretch.time for stretch in stretches) >= _WORTH_A_WARNING * self._elapsed
        ]
        return causes and [Notice("disturbed", figures={"share": self._disturbed / self._watched}), *causes]


def _append(stretches: list[Disturbance], new: Disturbance) -> None:
    """Neighbours that touch are joined, and so are the closest two when there are too many."""
    stretches.append(new)
    if len(stretches) > 1:
        gap, at = min((stretches[i + 1].start - stretches[i].end, i) for i in range(len(stretches) - 1))
        if gap < _SHORTEST_WINDOW or len(stretches) > _MOST_STRETCHES:
            first, second = stretches[at : at + 2]
            worse = max(first, second, key=lambda stretch: stretch.peak)
            joined = replace(worse, start=first.start, end=second.end, time=first.time + second.time)
            stretches[at : at + 2] = [joined]


def _notice(cause: str, stretches: list[Disturbance]) -> Notice:
    longest = max(stretches, key=lambda stretch: stretch.time)
    peak = max(stretch.peak for stretch in stretches)
    figures = {"start": longest.start, "end": longest.end, "peak": peak, "times": len(stretches)}
    return Notice("disturbed", cause, figures)
