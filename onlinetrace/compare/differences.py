"""The time of one part of a program in two runs. Times are means over ranks."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from msgspec import Struct

from onlinetrace.compare.places import PlacePair, Side


class Timed(Struct):
    time: float


class CallTime(Timed):
    count: float


class PhaseTime(Timed):
    weight: float
    ids: list[int]
    code: str | None


Part = TypeVar("Part", bound=Timed, covariant=True)


class Difference(Struct, Generic[Part], frozen=True):
    """A side is None if that run lacks the part."""

    a: Part | None
    b: Part | None
    gap: float  # B's time less A's
    change: float | None  # that, over A's time


class CallDifference(Difference[CallTime], frozen=True):
    call: str
    code: str | None


class PhaseDifference(Difference[PhaseTime], frozen=True):
    code: str | None


Row = TypeVar("Row", bound=Difference[Timed])


def gap_and_change(a: Timed | None, b: Timed | None) -> tuple[float, float | None]:
    before, after = a.time if a else 0.0, b.time if b else 0.0
    return after - before, after / before - 1 if b and before else None


def largest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: -abs(row.gap))


def compare_calls(a: Side, b: Side) -> list[CallDifference]:
    """One row for each place that calls MPI, named as in B."""
    names: dict[str, tuple[str, str | None]] = {}
    ours: dict[str, CallTime] = {}
    theirs: dict[str, CallTime] = {}
    for side, times in (a, ours), (b, theirs):
        for edge in side.edges:
            site, key = side.run.sites[edge.site], side.key(edge.site)
            if site.call in side.run.report.calls:
                names[key] = site.call, site.code
                sums = times.setdefault(key, CallTime(0.0, 0.0))
                sums.time += side.run.per_rank(edge.call_time)
                sums.count += side.run.per_rank(edge.count)
    rows = ((ours.get(key), theirs.get(key), name) for key, name in names.items())
    return largest_first(CallDifference(x, y, *gap_and_change(x, y), *name) for x, y, name in rows)


def compare_phases(a: Side, b: Side) -> list[PhaseDifference]:
    ours, theirs = _phases(a), _phases(b)
    rows = ((ours.get(pair), theirs.get(pair), phase.code) for pair, phase in (ours | theirs).items())
    return largest_first(
        PhaseDifference(x, y, *gap_and_change(x, y), code)
        for x, y, code in rows
        if (x or not a.run.lacks_edges) and (y or not b.run.lacks_edges)
    )


def _phases(side: Side) -> dict[PlacePair, PhaseTime]:
    """A phase is known by the collective that ends it, or by the calls around its long burst."""
    times: dict[PlacePair, PhaseTime] = {}
    for phase in side.run.report.findings.phases:
        sums = times.setdefault(side.pair(phase.previous, phase.site), PhaseTime(0.0, 0.0, [], phase.code))
        sums.ids.append(phase.id)
        sums.time += phase.weight * phase.mean_duration
        sums.weight += phase.weight
    return times
