"""The report's `efficiency`, `waiting` and `critical_path`."""

from collections import defaultdict

from onlinetrace.analyses.answers.places import Places, rank_list
from onlinetrace.analyses.answers.regions import MOST_BLIND, Replayed, Standing
from onlinetrace.insight.efficiency import tree
from onlinetrace.insight.study import Study
from onlinetrace.insight.waiting import Cause, State, Wait, Waited
from onlinetrace.store.layout import Json

_LISTED = 8
_SMALLEST_WAIT = 0.0005


def efficiency(load: Json | None, transfer: float | None) -> Json:
    """From the exact totals, but for the split of communication."""
    load = load or {}
    elapsed = load.get("elapsed") or 0
    ideal = None if transfer is None else transfer * elapsed
    return tree(load.get("mean") or 0, load.get("max") or 0, elapsed, ideal) | {
        "off_cpu": load.get("off_cpu")
    }


def region_efficiency(replayed: Replayed) -> Json:
    study = replayed.study
    ideal = study.ideal if replayed.blind <= MOST_BLIND else None
    factors = tree(study.work / len(study.useful), max(study.useful.values()), study.predicted, ideal)
    return factors | {"off_cpu": study.off_cpu / study.metered if study.metered else None}


def replay_check(replayed: Replayed) -> Json:
    study = replayed.study
    return {"events": study.events, "error": study.replayed / study.time - 1, "unpaired": replayed.blind}


def corrections(standing: list[Standing], exact: Json) -> dict[State, float]:
    """By cause, what scales the regions' losses down to what the exact totals of the run allow.

    A region may have been kept while the machine was busier than it mostly was.
    """
    off_cpu = metered = by_off_cpu = by_others = 0.0
    for _, replayed, weight in standing:
        study = replayed.study
        off_cpu += weight * study.off_cpu / study.rank_time
        metered += weight * study.metered / study.rank_time
        for wait, waited in study.waits.items():
            share = weight * waited.time / study.rank_time
            by_off_cpu += share * (wait.cause.state is State.OFF_CPU)
            by_others += share * (wait.cause.state is not State.OFF_CPU)
    calmer = min(exact["off_cpu"] * metered / off_cpu, 1) if off_cpu and exact["off_cpu"] is not None else 1
    waits = calmer * by_off_cpu + by_others
    fitting = min((1 - exact["parallel"]) / waits, 1) if waits and exact["parallel"] is not None else 1
    return dict.fromkeys(State, fitting) | {State.OFF_CPU: calmer * fitting}


def all_waits(standing: list[Standing], scale: dict[State, float]) -> list[tuple[Wait, Waited]]:
    """Largest first, with each `time` as a share of the ranks' time in the whole run."""
    waits: defaultdict[Wait, Waited] = defaultdict(Waited)
    for _, replayed, weight in standing:
        for wait, waited in replayed.study.waits.items():
            waits[wait].add(waited, scale[wait.cause.state] * weight / replayed.study.rank_time)
    return sorted(waits.items(), key=lambda item: -item[1].time)


def place_of(cause: Cause, places: Places) -> str | None:
    return places.burst(cause.previous, cause.site)


def waiting(waits: list[tuple[Wait, Waited]], places: Places) -> list[Json]:
    return [
        {
            "kind": wait.kind.name.lower(),
            "call": places.call(wait.site),
            "code": places.code(wait.site),
            "ranks": rank_list(waited.ranks),
            "share": waited.time,
            "cause": {
                "ranks": rank_list(waited.late_ranks),
                "code": place_of(wait.cause, places),
                "cluster": waited.cluster or None
                if wait.cause.state in (State.COMPUTING, State.BLOCKED)
                else None,
                "state": wait.cause.state.value,
            },
        }
        for wait, waited in waits[:_LISTED]
        if waited.time >= _SMALLEST_WAIT
    ]


def critical_path(region: int, study: Study, places: Places) -> Json:
    path = study.path
    total = max(path.ranks.total(), 1)
    sites = [
        {"kind": "burst", "code": places.burst(*pair), "call": None, "share": time / total}
        for pair, time in path.bursts.most_common(_LISTED)
    ] + [
        {"kind": "call", "code": places.code(site), "call": places.call(site), "share": time / total}
        for site, time in path.calls.most_common(_LISTED)
    ]
    start, end, ranks = study.ranks_computing()
    return {
        "region": region,
        "length": study.predicted / 1e9,
        "work": study.work / 1e9,
        "span": study.ideal / 1e9,
        "parallelism": study.work / study.ideal if study.ideal else None,
        "compute": path.bursts.total() / total,
        "clusters": [
            {"id": key or None, "share": time / total} for key, time in path.clusters.most_common(_LISTED)
        ],
        "sites": sorted(sites, key=_largest_first)[:_LISTED],
        "ranks": [{"rank": rank, "share": time / total} for rank, time in path.ranks.most_common(_LISTED)],
        "computing": {"start": start / 1e9, "end": end / 1e9, "ranks": [round(count, 3) for count in ranks]},
    }


def _largest_first(entry: Json) -> float:
    return -float(entry["share"])
