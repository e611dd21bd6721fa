"""The critical path of a replay, and how well the replay matches what was measured."""

from typing import TYPE_CHECKING

import numpy as np

from onlinetrace.analysis.replays import DeviceRegion, Replayed
from onlinetrace.arrays import groups
from onlinetrace.model.findings import (
    ClusterShare,
    CriticalPath,
    PathPlace,
    RanksComputing,
    RankShare,
    ReplayCheck,
)
from onlinetrace.model.site_names import SiteNames
from onlinetrace.replay.study import Study

if TYPE_CHECKING:
    from onlinetrace.replay.lanes import LaneSchedule

_LISTED = 8


def of_calls(region: int, study: Study, sites: SiteNames) -> CriticalPath:
    path, length = study.path, max(study.path.ranks.total(), 1)
    places = [
        PathPlace("burst", time / length, sites.burst(*pair))
        for pair, time in path.bursts.most_common(_LISTED)
    ]
    places += [
        PathPlace("call", time / length, sites[site].code, sites.call(site))
        for site, time in path.calls.most_common(_LISTED)
    ]
    start, end, computing = study.ranks_computing()
    return CriticalPath(
        region,
        study.predicted / 1e9,
        compute=path.bursts.total() / length,
        clusters=[
            ClusterShare(key or None, time / length) for key, time in path.clusters.most_common(_LISTED)
        ],
        sites=sorted(places, key=lambda place: -place.share)[:_LISTED],
        ranks=[RankShare(rank, time / length) for rank, time in path.ranks.most_common(_LISTED)],
        work=study.work / 1e9,
        span=study.ideal / 1e9,
        parallelism=study.work / study.ideal if study.ideal else None,
        computing=RanksComputing(start / 1e9, end / 1e9, [round(count, 3) for count in computing]),
    )


def of_spans(region: DeviceRegion, outcome: "LaneSchedule") -> CriticalPath:
    """Its shares by `kinds` sum to 1."""
    from onlinetrace.replay.lanes import KINDS

    length, kind, span = float(outcome.ends.max()), outcome.path["kind"], outcome.path["span"]
    shares, names = outcome.path["time"] / length, region.graph.rows["name"][span]
    by_kind = dict(zip(KINDS, np.bincount(kind, shares, len(KINDS)).tolist(), strict=True))
    group, examples = groups(kind, names)
    by_name, by_rank = np.bincount(group, shares), np.bincount(region.graph.rows["rank"][span], shares)
    places = []
    for index in np.argsort(-by_name)[:_LISTED].tolist():
        call, name = KINDS[kind[examples[index]]], region.texts[names[examples[index]]]
        on_host = call in ("compute", "before")
        places.append(
            PathPlace("burst" if on_host else "call", by_name[index], name, None if on_host else call, name)
        )
    ranks = [
        RankShare(rank, by_rank[rank]) for rank in np.argsort(-by_rank)[:_LISTED].tolist() if by_rank[rank]
    ]
    return CriticalPath(
        region.id, length / 1e9, by_kind["compute"] + by_kind["kernel"], [], places, ranks, kinds=by_kind
    )


def check_of_calls(replayed: Replayed) -> ReplayCheck:
    study = replayed.study
    return ReplayCheck(study.events, study.replayed / study.time - 1, replayed.unpaired)


def check_of_spans(region: DeviceRegion, unpaired: float | None = None) -> ReplayCheck:
    error = float(region.unchanged.ends.max()) / region.graph.measured - 1
    return ReplayCheck(len(region.graph.rows["rank"]), error, unpaired)
