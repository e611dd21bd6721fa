"""The report's `phases` and `phase_model`."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from onlinetrace.answers.places import Places
from onlinetrace.answers.regions import Standing
from onlinetrace.arrays import Array
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.structure import phases
from onlinetrace.structure.phases import Anchor, Phases, Totals

_LISTED = 32


def totals_of(edges: list[Json], ranks: int, renamed: Mapping[int, int] | None = None) -> Totals:
    """The totals of the mean rank."""
    sites = [int(edge[end]) for edge in edges for end in ("previous", "site")]
    if renamed:
        sites = [renamed.get(site, site) for site in sites]
    sums = [(edge["count"], edge["burst_time"], edge["burst_time"] + edge["call_time"]) for edge in edges]
    return Totals(
        *np.array(sites, np.int64).reshape(-1, 2).T, *np.array(sums, float).reshape(-1, 3).T / ranks
    )


def anchors_of(totals: Totals, places: Places) -> list[Anchor]:
    """In the order of the source, so that a program's phases have the same numbers in every run."""
    calls = _calls(totals, places)
    return sorted(phases.find_anchors(totals, calls), key=lambda pair: (*map(places.order, pair[::-1]), pair))


def phase_fields(folder: RunFolder, standing: list[Standing], places: Places) -> Json:
    report, detail = folder.report, folder.detail
    ranks = max(report["ranks"] - (report.get("missing_ranks") or 0), 1)
    totals = totals_of(detail["edges"], ranks)
    anchors = anchors_of(totals, places) if totals.time.sum() > 0 else []
    if not anchors:
        return {"phases": [], "phase_model": None}
    whole = phases.from_totals(phases.without_spinning(totals, _calls(totals, places)), anchors)
    durations = np.maximum(whole.time / np.maximum(whole.count, 1e-12), 1e-12)
    compute = whole.compute / np.maximum(whole.count, 1e-12)
    efficiency, share, room = phases.figures(compute, durations, whole.count, totals.time.sum())

    counts = {
        each["id"]: phases.counts(totals_of(each["edges"], ranks), anchors) for each in detail["behaviours"]
    }
    typical = _typical(standing, anchors, counts, whole)
    listed = [
        {
            "id": int(number) + 1,
            "code": places.burst(*anchors[number]),
            "call": places.call(anchors[number][1]),
            "site": str(anchors[number][1]),
            "previous": str(anchors[number][0]) if anchors[number][0] >= 0 else None,
            "weight": float(whole.count[number]),
            "mean_duration": float(durations[number]),
            "efficiency": float(efficiency[number]),
            "share": float(share[number]),
            "room": float(room[number]),
            "typical": [
                {"behaviour": behaviour, "duration": float(duration[number]), "weight": float(weight[number])}
                for behaviour, (duration, weight) in typical.items()
                if weight[number] > 0
            ],
        }
        for number in np.argsort(-whole.time)[:_LISTED]
    ]
    return {"phases": listed, "phase_model": _model(typical, whole, totals)}


def _calls(totals: Totals, places: Places) -> dict[int, str]:
    return {site: places.call(site) for site in {*totals.site.tolist(), *totals.previous.tolist()}}


def _typical(
    standing: list[Standing], anchors: list[Anchor], counts: dict[int, Array], whole: Phases
) -> dict[int | None, tuple[Array, Array]]:
    """By behaviour, each phase's duration in its regions and its weight in its stages.

    Under None are the other occurrences, at the mean of all regions. Without a duration, the weight is 0.
    """
    seen: dict[int | None, Array] = defaultdict(lambda: np.zeros((3, len(anchors))))
    for region, replayed, weight in standing:
        sums = np.array(phases.from_steps(replayed.steps, anchors))
        for behaviour in {None, region["behaviour"] if region["behaviour"] in counts else None}:
            seen[behaviour] += sums * (weight / replayed.steps.time.sum())
    typical, left = {}, whole.count
    for behaviour in sorted(seen, key=lambda behaviour: (behaviour is None, behaviour)):
        count, _, time = seen[behaviour]
        weights = np.where(count > 0, left if behaviour is None else np.minimum(counts[behaviour], left), 0)
        typical[behaviour] = time / np.where(count > 0, count, 1), weights
        left = left - weights
    return typical


def _model(typical: dict[int | None, tuple[Array, Array]], whole: Phases, totals: Totals) -> Json | None:
    """Phases that no region holds, such as those of start-up, take their time from the totals."""
    if not typical:
        return None
    from_regions = sum(phases.model(*each) for each in typical.values())
    left = whole.count - sum(weights for _, weights in typical.values())
    from_totals = phases.model(whole.time / np.maximum(whole.count, 1e-12), left)
    modelled, measured = from_regions + from_totals, float(totals.time.sum())
    return {
        "measured": measured,
        "modelled": modelled,
        "error": modelled / measured - 1,
        "from_totals": from_totals / modelled if modelled else None,
    }
