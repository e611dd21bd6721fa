"""Recognises the same call in two runs, although a rebuild changes site ids and an edit moves lines."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np
from scipy.optimize import linear_sum_assignment

from onlinetrace.compare.run import Json, Run
from onlinetrace.model.sites import has_stacks, innermost

# What speaks for two places being one. No one sign is needed, and none is enough.
_FUNCTION, _FILE, _LINE, _ORDER, _NEIGHBOURS, _COUNT, _BYTES = 3.0, 1.0, 0.5, 1.5, 3.0, 2.0, 1.0
_ENOUGH = 5.0


@dataclass
class Place:
    """The sites of one call in the source: a compiler may copy it by inlining or unrolling."""

    name: Json
    sites: list[str] = field(default_factory=list)
    count: float = 0
    bytes: float = 0
    neighbours: set[tuple[str, str]] = field(default_factory=set)
    order: tuple[int, int] = (0, 0)  # how many of its kind are before and after it in its function

    @property
    def file(self) -> str | None:
        path = self.name.get("file") or self.name.get("module")
        return PurePosixPath(path).name if path else None


@dataclass
class Side:
    """One of two runs, with its part of `shared_names`."""

    run: Run
    names: dict[str, str]


def shared_names(reference: Run, other: Run) -> tuple[dict[str, str], dict[str, str]]:
    """For each run, a name for each of its sites. The names are equal where the sites are the same call."""
    if has_stacks(reference.sites) == has_stacks(other.sites):
        return _shared_names(reference, other)
    (first, first_ids), (second, second_ids) = _without_stacks(reference), _without_stacks(other)
    ours, theirs = _shared_names(first, second)
    return {site: ours[id_] for site, id_ in first_ids.items()}, {
        site: theirs[id_] for site, id_ in second_ids.items()
    }


def _without_stacks(run: Run) -> tuple[Run, dict[str, str]]:
    """The run with its sites known by their two innermost frames, and the id that each site has there."""
    inner = {site: innermost(site, entry) for site, entry in run.sites.items()}
    ids = {site: id_ for site, (id_, _) in inner.items()}
    edges = [edge | {end: ids.get(edge[end]) for end in ("previous", "site")} for edge in run.detail["edges"]]
    return replace(run, sites=dict(inner.values()), detail={"edges": edges}), ids


def _shared_names(reference: Run, other: Run) -> tuple[dict[str, str], dict[str, str]]:
    ours, theirs = _places(reference), _places(other)
    ours_named = {
        site: place.sites[0] for places in ours.values() for place in places for site in place.sites
    }
    theirs_named = {site: f"only {site}" for site in other.sites}
    same_build = _same_build(reference, other)
    for call, places in theirs.items():
        for place in places:
            known = [ours_named[site] for site in place.sites if same_build and site in ours_named]
            theirs_named |= dict.fromkeys(place.sites, known[0] if known else f"only {place.sites[0]}")
        if not same_build and call in ours:
            likeness = np.array([[_likeness(a, b) for b in places] for a in ours[call]])
            likeness[likeness < _ENOUGH] = 0
            for row, column in zip(*linear_sum_assignment(likeness, maximize=True), strict=True):
                if likeness[row, column]:
                    theirs_named |= dict.fromkeys(places[column].sites, ours[call][row].sites[0])
    return ours_named, theirs_named


def _same_build(first: Run, second: Run) -> bool:
    """A few equal ids prove nothing: after a rebuild another call can land on the same address."""
    fewer, more = sorted((first.sites, second.sites), key=len)
    if any(run.report.get("shared") or run.report.get("left_out") for run in (first, second)):
        # Stacks and folders may have been taken out of one.
        fields = ("call", "code", "function", "line", "offset")
        fewer, more = (
            {site: {name: entry.get(name) for name in fields} for site, entry in each.items()}
            for each in (fewer, more)
        )
    return all(more.get(site) == name for site, name in fewer.items())


def _places(run: Run) -> dict[str, list[Place]]:
    """By MPI function, in the order of the source."""
    found: dict[object, Place] = {}
    by_site = {}
    for site, name in sorted(
        run.sites.items(), key=lambda s: (s[1].get("line") or 0, s[1].get("offset") or 0)
    ):
        outer = tuple(frame["code"] for frame in name.get("stack", ()))
        key = (
            (name["call"], name["file"], name["line"], name.get("caller"), outer)
            if name.get("line")
            else site
        )
        by_site[site] = found.setdefault(key, Place(name))
        by_site[site].sites.append(site)
    for edge in run.detail["edges"]:
        before, after = by_site.get(edge["previous"]), by_site.get(edge["site"])
        if before and after:
            after.count += edge["count"] / run.seen_ranks
            after.bytes += edge["bytes"] / run.seen_ranks
            after.neighbours.add(("after", before.name["call"]))
            before.neighbours.add(("before", after.name["call"]))
    kinds = defaultdict(list)
    for place in found.values():
        kinds[place.name["call"], place.file, place.name.get("function")].append(place)
    by_call: dict[str, list[Place]] = defaultdict(list)
    for (call, *_), places in kinds.items():
        for index, place in enumerate(places):
            place.order = (index, len(places) - 1 - index)
        by_call[call] += places
    return by_call


def _likeness(a: Place, b: Place) -> float:
    def same(key: str) -> bool:
        return bool(a.name.get(key)) and a.name.get(key) == b.name.get(key)

    def near(x: float, y: float) -> float:
        return math.sqrt(min(x, y) / max(x, y)) if x != y else 1.0

    return (
        _FUNCTION * same("function")
        + _FILE * (a.file == b.file)
        + _LINE * (same("line") + same("caller"))
        + _ORDER * ((a.order[0] == b.order[0]) + (a.order[1] == b.order[1])) / 2
        + _NEIGHBOURS * len(a.neighbours & b.neighbours) / max(1, len(a.neighbours | b.neighbours))
        + _COUNT * near(a.count, b.count)
        + _BYTES * near(a.bytes, b.bytes)
    )
