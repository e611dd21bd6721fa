"""The phases of a run, and the model of its time that they give."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from onlinetrace.analysis.replays import Standing
from onlinetrace.arrays import Array
from onlinetrace.model.detail import Edge
from onlinetrace.model.findings import Phase, PhaseModel, TypicalPhase
from onlinetrace.model.report import Documents
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.texts import SiteId
from onlinetrace.structure import phases
from onlinetrace.structure.phases import Anchor, Phases, Totals

_LISTED = 32

# By behaviour, each phase's duration in its regions and its weight in its stages.
_Typical = dict[int | None, tuple[Array, Array]]


def totals_of(edges: list[Edge], ranks: int, renamed: Mapping[int, int] | None = None) -> Totals:
    """The totals of the mean rank."""
    sites = [renamed.get(site, site) if renamed else site for edge in edges for site in edge.pair]
    sums = [(edge.count, edge.burst_time, edge.burst_time + edge.call_time) for edge in edges]
    return Totals(
        *np.array(sites, np.int64).reshape(-1, 2).T, *np.array(sums, float).reshape(-1, 3).T / ranks
    )


def anchors_of(totals: Totals, sites: SiteNames) -> list[Anchor]:
    """In the order of the source, so that a program's phases have the same numbers in every run."""

    def order(site: int) -> tuple[str, int, str, int]:
        name = sites[site]
        return name.file or "", name.line or 0, name.code or "", name.offset or 0

    anchors = phases.find_anchors(totals, _calls(totals, sites))
    return sorted(anchors, key=lambda pair: (order(pair[1]), order(pair[0]), pair))


def find_phases(run: Documents, regions: list[Standing]) -> tuple[list[Phase], PhaseModel | None]:
    ranks, sites = run.report.counted_ranks, run.sites
    totals = totals_of(run.detail.edges, ranks)
    if totals.time.sum() <= 0 or not (anchors := anchors_of(totals, sites)):
        return [], None
    whole = phases.from_totals(phases.without_spinning(totals, _calls(totals, sites)), anchors)
    durations = np.maximum(whole.time / np.maximum(whole.count, 1e-12), 1e-12)
    compute = whole.compute / np.maximum(whole.count, 1e-12)
    efficiency, share, room = phases.figures(compute, durations, whole.count, totals.time.sum())
    counts = {sums.id: phases.counts(totals_of(sums.edges, ranks), anchors) for sums in run.detail.behaviours}
    typical = _typical(regions, anchors, counts, whole)
    listed = [
        Phase(
            id=number + 1,
            code=sites.burst(previous, site),
            call=sites.call(site),
            site=SiteId(site),
            previous=SiteId(previous) if previous >= 0 else None,
            weight=whole.count[number],
            mean_duration=durations[number],
            efficiency=efficiency[number],
            share=share[number],
            room=room[number],
            typical=[
                TypicalPhase(behaviour, duration[number], weight[number])
                for behaviour, (duration, weight) in typical.items()
                if weight[number] > 0
            ],
        )
        for number in np.argsort(-whole.time)[:_LISTED].tolist()
        for previous, site in [anchors[number]]
    ]
    return listed, _model(typical, whole, totals) if typical else None


def _calls(totals: Totals, sites: SiteNames) -> dict[int, str]:
    return {site: sites.call(site) for site in {*totals.site.tolist(), *totals.previous.tolist()}}


def _typical(
    regions: list[Standing], anchors: list[Anchor], counts: dict[int, Array], whole: Phases
) -> _Typical:
    """Under None are the other occurrences, at the mean of all regions. Without a duration, the weight is 0."""
    seen: dict[int | None, Array] = defaultdict(lambda: np.zeros((3, len(anchors))))
    for region in regions:
        if steps := region.replayed.steps:
            sums = np.array(phases.from_steps(steps, anchors)) * (region.weight / steps.time.sum())
            for behaviour in {None, region.behaviour if region.behaviour in counts else None}:
                seen[behaviour] += sums
    typical, left = {}, whole.count
    for behaviour in sorted(seen, key=lambda behaviour: (behaviour is None, behaviour)):
        count, _, time = seen[behaviour]
        weights = np.where(count > 0, left if behaviour is None else np.minimum(counts[behaviour], left), 0)
        typical[behaviour] = time / np.where(count > 0, count, 1), weights
        left = left - weights
    return typical


def _model(typical: _Typical, whole: Phases, totals: Totals) -> PhaseModel:
    """Phases that no region holds, such as those of start-up, take their time from the totals."""
    from_regions = sum(phases.model(durations, weights) for durations, weights in typical.values())
    left = whole.count - sum(weights for _, weights in typical.values())
    from_totals = phases.model(whole.time / np.maximum(whole.count, 1e-12), left)
    modelled, measured = from_regions + from_totals, float(totals.time.sum())
    return PhaseModel(
        measured, modelled, modelled / measured - 1, from_totals / modelled if modelled else None
    )
