"""Recognises the same call in two runs, although a rebuild changes site ids and an edit moves lines."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import PurePosixPath

import numpy as np
from scipy.optimize import linear_sum_assignment

from onlinetrace.compare.run import Run
from onlinetrace.model.detail import Edge
from onlinetrace.model.site_matching import has_stacks, innermost, matching_ids
from onlinetrace.model.site_names import SiteName

# What speaks for two places being one. No one sign is needed, and none is enough.
_FUNCTION, _FILE, _LINE, _ORDER, _NEIGHBOURS, _COUNT, _BYTES = 3.0, 1.0, 0.5, 1.5, 3.0, 2.0, 1.0
_ENOUGH = 5.0
# What thinning and redaction leave of a site's names.
_lasting_names = attrgetter("call", "code", "function", "line", "offset")

PlacePair = tuple[str, str]


@dataclass
class Side:
    """One of two runs. Its `keys` are equal to the other's where their sites are the same call."""

    run: Run
    keys: dict[int, str]
    edges: list[Edge]

    def key(self, site: int | None) -> str:
        return str(site) if site is None or site not in self.keys else self.keys[site]

    def pair(self, previous: int | None, site: int) -> PlacePair:
        return self.key(previous), self.key(site)


@dataclass
class _CallPlace:
    """The sites of one call in the source: a compiler may copy it by inlining or unrolling."""

    name: SiteName
    sites: list[int] = field(default_factory=list)
    count: float = 0
    bytes: float = 0
    neighbours: set[tuple[str, str | None]] = field(default_factory=set)
    order: tuple[int, int] = (0, 0)  # how many of its kind are before and after it in its function

    @property
    def file(self) -> str | None:
        path = self.name.file or self.name.module
        return PurePosixPath(path).name if path else None


class _RunPlaces:
    """A run's places, as far as the other run could have told them apart."""

    def __init__(self, run: Run, other: Run) -> None:
        self.run = run
        self.names: dict[int, SiteName] = run.sites
        self._ids = {site: site for site in run.sites}
        if has_stacks(run.sites) and not has_stacks(other.sites):
            self._ids = matching_ids(run.sites, other.sites)
            self.names = {self._ids[site]: innermost(name) for site, name in run.sites.items()}
        self.by_call: dict[str | None, list[_CallPlace]] = defaultdict(list)
        kinds = defaultdict(list)
        for place in self._in_source_order():
            kinds[place.name.call, place.file, place.name.function].append(place)
        for (call, *_), places in kinds.items():
            for index, place in enumerate(places):
                place.order = (index, len(places) - 1 - index)
            self.by_call[call] += places

    def side(self, keys: dict[int, str]) -> Side:
        return Side(self.run, {site: keys[id_] for site, id_ in self._ids.items()}, self.run.detail.edges)

    def _in_source_order(self) -> list[_CallPlace]:
        places: dict[object, _CallPlace] = {}
        by_site: dict[int | None, _CallPlace] = {}
        for site, name in sorted(self.names.items(), key=lambda s: (s[1].line or 0, s[1].offset or 0)):
            callers = tuple(frame.code for frame in name.stack or ())
            source = (name.call, name.file, name.line, name.caller, callers) if name.line else site
            by_site[site] = places.setdefault(source, _CallPlace(name))
            by_site[site].sites.append(site)
        for edge in self.run.detail.edges:
            before, after = by_site.get(self._ids.get(edge.previous)), by_site.get(self._ids.get(edge.site))
            if before and after:
                after.count += self.run.per_rank(edge.count)
                after.bytes += self.run.per_rank(edge.bytes)
                after.neighbours.add(("after", before.name.call))
                before.neighbours.add(("before", after.name.call))
        return list(places.values())


def matched_sides(reference: Run, other: Run) -> tuple[Side, Side]:
    ours, theirs = _RunPlaces(reference, other), _RunPlaces(other, reference)
    our_keys = {s: str(p.sites[0]) for places in ours.by_call.values() for p in places for s in p.sites}
    their_keys: dict[int, str] = {}
    same_build = _same_build(ours.names, theirs.names)
    for call, places in theirs.by_call.items():
        for place in places:
            known = [our_keys[site] for site in place.sites if same_build and site in our_keys]
            their_keys |= dict.fromkeys(place.sites, known[0] if known else f"only {place.sites[0]}")
        if not same_build and (candidates := ours.by_call.get(call)):
            likeness = np.array([[_likeness(a, b) for b in places] for a in candidates])
            likeness[likeness < _ENOUGH] = 0
            for row, column in zip(*linear_sum_assignment(likeness, maximize=True), strict=True):
                if likeness[row, column]:
                    their_keys |= dict.fromkeys(places[column].sites, str(candidates[row].sites[0]))
    return ours.side(our_keys), theirs.side(their_keys)


def keep_common_edges(a: Side, b: Side) -> None:
    """A pair of sites that one run left out to be small goes from the other too, or it would be a difference."""
    for thin, other in (a, b), (b, a):
        if thin.run.lacks_edges:
            listed = {thin.pair(*edge.pair) for edge in thin.edges}
            other.edges = [edge for edge in other.edges if other.pair(*edge.pair) in listed]


def _same_build(first: dict[int, SiteName], second: dict[int, SiteName]) -> bool:
    """A few equal ids prove nothing: after a rebuild another call can land on the same address."""
    fewer, more = sorted((first, second), key=len)
    return all(site in more and _lasting_names(more[site]) == _lasting_names(fewer[site]) for site in fewer)


def _likeness(a: _CallPlace, b: _CallPlace) -> float:
    def same(x: object, y: object) -> bool:
        return bool(x) and x == y

    def near(x: float, y: float) -> float:
        return math.sqrt(min(x, y) / max(x, y)) if x != y else 1.0

    return (
        _FUNCTION * same(a.name.function, b.name.function)
        + _FILE * (a.file == b.file)
        + _LINE * (same(a.name.line, b.name.line) + same(a.name.caller, b.name.caller))
        + _ORDER * ((a.order[0] == b.order[0]) + (a.order[1] == b.order[1])) / 2
        + _NEIGHBOURS * len(a.neighbours & b.neighbours) / max(1, len(a.neighbours | b.neighbours))
        + _COUNT * near(a.count, b.count)
        + _BYTES * near(a.bytes, b.bytes)
    )
