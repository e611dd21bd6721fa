"""Ways to make a run's JSON smaller, from the least missed to the most.

No figure of the report changes, and nothing is worked out again. Every step returns a copy, since the front-end
goes on using its records.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from onlinetrace.model.detail import BehaviourSums, Detail, Edge, EdgeSums, OtherEdges
from onlinetrace.model.report import Documents
from onlinetrace.model.rewriting import Rewriter, values_of
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.texts import SiteId

WithEdges = TypeVar("WithEdges", Detail, BehaviourSums)

_SOME_EDGES, _SOME_LOADS = 200, 50  # a few kB, compressed
FEW = 20  # entries of a list: more than a report shows
_LONGEST_WORD = 200  # of a command line, which may hold a whole script


class Thinned(NamedTuple):
    documents: Documents
    left_out: list[str]  # the names of the steps that changed something
    steps: int  # how many were taken


def thinner_and_thinner(documents: Documents) -> Iterator[Thinned]:
    """First as they are, and then after each step that changes them."""
    left_out: list[str] = []
    yield Thinned(documents, [], 0)
    for count, (name, take) in enumerate(STEPS.items(), start=1):
        if (thinner := take(documents)) != documents:
            documents, left_out = thinner, [*left_out, name]
            yield Thinned(documents, left_out, count)


def with_largest_edges(part: WithEdges, most: int) -> WithEdges:
    """The others are summed, so the totals stay whole."""
    smaller: list[Edge] = part.edges[most:]
    if not smaller:
        return part
    summed: list[EdgeSums] = [*smaller, *filter(None, [part.other_edges])]
    others = OtherEdges(
        edges=len(smaller) + (part.other_edges.edges if part.other_edges else 0),
        count=sum(edge.count for edge in summed),
        burst_time=sum(edge.burst_time for edge in summed),
        call_time=sum(edge.call_time for edge in summed),
        bytes=sum(edge.bytes for edge in summed),
    )
    return replace(part, edges=part.edges[:most], other_edges=others)


def _with_detail(documents: Documents, **fields: object) -> Documents:
    return dataclasses.replace(documents, detail=replace(documents.detail, **fields))


def _scatter(documents: Documents) -> Documents:
    windows = [replace(window, scatter=None) for window in documents.detail.windows]
    return _with_detail(documents, windows=windows)


def _digits(documents: Documents) -> Documents:
    rounded = Rewriter({float: lambda figure: float(f"{figure:.7g}")})
    return dataclasses.replace(documents, detail=rounded(documents.detail))


def _loads(documents: Documents) -> Documents:
    windows = [replace(window, load=[], host_load={}) for window in documents.detail.windows]
    return _with_detail(documents, windows=windows, traffic=None, memory=[])


def _stacks(documents: Documents) -> Documents:
    """The field stays, since it says how the sites' ids were made."""
    sites = {site: replace(name, stack=[]) if name.stack else name for site, name in documents.sites.items()}
    return dataclasses.replace(documents, sites=SiteNames(sites))


def _edges(documents: Documents, most: int = _SOME_EDGES, loads: int = _SOME_LOADS) -> Documents:
    detail = with_largest_edges(documents.detail, most)
    behaviours = [with_largest_edges(behaviour, most) for behaviour in detail.behaviours]
    detail = replace(detail, behaviours=behaviours, edge_loads=detail.edge_loads[:loads])
    return dataclasses.replace(documents, detail=detail)


def _windows(documents: Documents) -> Documents:
    return _with_detail(documents, windows=[], progress=None)


def _lists(documents: Documents, most: int = FEW) -> Documents:
    report, detail = documents.report, replace(_edges(documents, most, most).detail, samples=None)
    openmp, placement, devices = report.openmp, report.placement, report.devices
    hang, ending = report.hang, report.ending
    report = replace(
        report,
        clusters=report.clusters[:most],
        functions=report.functions[:most],
        lines=report.lines[:most],
        marks=report.marks[:most],
        kernels=report.kernels[:most],
        openmp=openmp and replace(openmp, regions=openmp.regions[:most]),
        placement=placement and replace(placement, hosts=placement.hosts[:most]),
        hang=hang and replace(hang, groups=hang.groups[: most + 2], stacks=hang.stacks[: most + 1]),
        ending=ending and replace(ending, ranks=ending.ranks[: most + 1]),
        devices=devices
        and replace(devices, devices=devices.devices[:most], collectives=devices.collectives[:most]),
    )
    mentioned = set(values_of(SiteId, report, detail))
    sites = SiteNames({site: name for site, name in documents.sites.items() if site in mentioned})
    return Documents(report, detail, sites)


def _all_but_summary(documents: Documents) -> Documents:
    report, detail = documents.report, documents.detail
    findings = replace(
        report.findings, stages=[], phases=[], phase_model=None, waiting=[], critical_path=[], groups=[]
    )
    job = replace(report.job, command=[word[:_LONGEST_WORD] for word in report.job.command[:FEW]])
    report = replace(
        report,
        job=job,
        findings=findings,
        stages=[],
        recurring=[],
        missing=[],
        slow_iterations=[],
        analyses={},
    )
    modules = detail.modules and []  # None says that the run recorded none
    detail = replace(
        detail, behaviours=[], groups=[], open_edges=[], unsettled=[], file_series=[], modules=modules
    )
    return _lists(Documents(report, detail, documents.sites), 0)


# By their names in the report's `left_out`.
STEPS: dict[str, Callable[[Documents], Documents]] = {
    "scatter": _scatter,
    "digits": _digits,
    "loads": _loads,
    "stacks": _stacks,
    "edges": _edges,
    "windows": _windows,
    "lists": _lists,
    "details": _all_but_summary,
}
# After so many steps every command still has what it needs, so they are worth taking to make room for a region.
MILD_STEPS = 5
