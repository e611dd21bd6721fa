"""Ways to make a run's JSON smaller, from the least missed to the most. No figure of the report changes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from onlinetrace.sharing.documents import EVERYTHING, Documents, encoded
from onlinetrace.store.layout import Json

_SUMS = ("count", "burst_time", "call_time", "bytes")
_SOME_EDGES, _SOME_LOADS = 200, 50
_FEW = 20
_LONGEST_WORD = 200


class Step(NamedTuple):
    name: str  # in the report's `left_out`
    words: str
    take: Callable[[Documents], Documents]


class Thinned(NamedTuple):
    documents: Documents
    left_out: dict[str, str]
    steps: int


def thinner_and_thinner(documents: Documents) -> Iterator[Thinned]:
    """First as they are, and then after each step that changes them."""
    left_out: dict[str, str] = {}
    yield Thinned(documents, {}, 0)
    for count, step in enumerate(STEPS, start=1):
        if (thinner := step.take(documents)) != documents:
            documents, left_out = thinner, left_out | {step.name: step.words}
            yield Thinned(documents, left_out, count)


def with_largest_edges(part: Json, most: int) -> Json:
    """Of detail.json, or of a behaviour in it. The others are summed, so the totals stay whole."""
    others, earlier = part["edges"][most:], part.get("other_edges") or {}
    sums = {name: earlier.get(name, 0) + sum(edge[name] for edge in others) for name in _SUMS}
    count = earlier.get("edges", 0) + len(others)
    return part | {"edges": part["edges"][:most], "other_edges": sums | {"edges": count} if count else None}


def _with_detail(documents: Documents, **fields: object) -> Documents:
    """An older run does not gain the fields that it lacks."""
    detail = documents.detail
    return replace(documents, detail=detail | {name: fields[name] for name in fields if name in detail})


def _windows_without(documents: Documents, *names: str) -> Documents:
    windows = documents.detail["windows"]
    return _with_detail(
        documents, windows=[{k: v for k, v in each.items() if k not in names} for each in windows]
    )


def _digits(documents: Documents) -> Documents:
    detail = json.loads(encoded(documents.detail), parse_float=lambda text: float(f"{float(text):.7g}"))
    return replace(documents, detail=detail)


def _stacks(documents: Documents) -> Documents:
    """The field stays, since it says how the sites' ids were made."""
    sites = documents.sites.items()
    return replace(
        documents, sites={key: each | {"stack": []} if "stack" in each else each for key, each in sites}
    )


def _edges(documents: Documents, most: int = _SOME_EDGES, loads: int = _SOME_LOADS) -> Documents:
    def cut(part: Json) -> Json:
        return with_largest_edges(part, most) if len(part["edges"]) > most else part

    detail = cut(documents.detail)
    return _with_detail(
        replace(documents, detail=detail),
        behaviours=list(map(cut, detail["behaviours"])),
        edge_loads=detail.get("edge_loads", [])[:loads],
    )


def _first(part: Json, most: int, *names: str) -> Json:
    return part | {name: part[name][:most] for name in names if part.get(name)}


def _lists(documents: Documents, most: int = _FEW) -> Documents:
    documents = _with_detail(_edges(documents, most, most), samples=None)
    report = _first(documents.report, most, "clusters", "functions", "marks", "kernels")
    for field, names in (
        ("openmp", ["regions"]),
        ("placement", ["hosts"]),
        ("devices", ["devices", "collectives"]),
    ):
        if report.get(field):
            report[field] = _first(report[field], most, *names)
    text = (encoded(report) + encoded(documents.detail)).decode()
    words = set(text.split('"'))
    return Documents(
        report, documents.detail, {key: each for key, each in documents.sites.items() if key in words}
    )


def _all_but_summary(documents: Documents) -> Documents:
    report, job = documents.report, documents.report["job"]
    lists = (
        "stages",
        "phases",
        "waiting",
        "critical_path",
        "groups",
        "recurring",
        "missing",
        "slow_iterations",
    )
    report = report | {name: [] for name in lists if name in report} | {"analyses": {}, "phase_model": None}
    report["job"] = job | {"command": [word[:_LONGEST_WORD] for word in job["command"][:_FEW]]}
    emptied = ("behaviours", "groups", "open_edges", "unsettled", "modules")
    # The verdict may name the first file, which redaction must then find.
    detail = _first(documents.detail, 1, "file_series")
    return _lists(
        _with_detail(replace(documents, report=report, detail=detail), **{name: [] for name in emptied}), 0
    )


STEPS = (
    Step("scatter", "the scatter plots of bursts", lambda documents: _windows_without(documents, "scatter")),
    Step("digits", "the digits of detail.json after the seventh", _digits),
    Step(
        "loads",
        "the maps of load and traffic",
        lambda documents: _with_detail(_windows_without(documents, "load", "host_load"), traffic=None),
    ),
    Step("stacks", "the callers of each site", _stacks),
    Step("edges", "the smaller pairs of sites, which comparisons and predictions know only as a sum", _edges),
    Step(
        "windows",
        "the windows, from which comparisons judge noise",
        lambda documents: _with_detail(documents, windows=[], progress=None),
    ),
    Step(
        "lists", f"the samples, and all but the first {_FEW} clusters, functions, hosts and the like", _lists
    ),
    Step(EVERYTHING, "all details, so that only a summary is left", _all_but_summary),
)
# After so many steps every command still has what it needs, so they are worth taking to make room for a region.
MILD_STEPS = 5
