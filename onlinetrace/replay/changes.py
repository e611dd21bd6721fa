"""The durations to replay: as measured, on an ideal network, or after a change."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from onlinetrace.arrays import Array, groups, latest, stable_order
from onlinetrace.replay.engine import Durations
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.serial import is_one_ranks, works_alone
from onlinetrace.replay.waiting import culprits

_SMALL_MESSAGE = 1024


@dataclass(frozen=True)
class WhatIf:
    compute: float = 1.0  # that many times faster
    clusters: Mapping[int, float] = field(default_factory=dict)
    # Seconds that bursts in no cluster lose, by their pair of sites. Only the totals account for these.
    unclustered: Mapping[tuple[int, int], float] = field(default_factory=dict)
    kinds: Mapping[str, float] = field(default_factory=dict)  # of span, that are so many times faster
    balanced: bool = False
    groups: tuple[tuple[int, ...], ...] = ()  # of ranks, within which work is balanced; none: all
    latency: float | None = None  # seconds
    bandwidth: float | None = None  # bytes a second

    @property
    def spans(self) -> float:
        """The factor for the work in parallel regions."""
        return self.kinds.get("compute", 1.0)


NO_CHANGE = WhatIf()


def measured(graph: Graph, burst: Array | None = None, cost: Array | None = None) -> Durations:
    """What was measured, but for the bursts or costs that are given."""
    cost = graph.cost if cost is None else cost
    return Durations(graph.calls.burst if burst is None else burst, cost, cost[graph.dependencies.target])


def ideal(graph: Graph, burst: Array | None = None) -> Durations:
    return measured(graph, burst, np.zeros(len(graph.cost)))


def cost_classes(graph: Graph) -> Array:
    """Calls of one class should cost alike: one site, sizes within a factor of two, and waiting or not."""
    pair, examples = graph.calls.pairs
    site = np.unique(graph.calls.site[examples], return_inverse=True)[1][pair]
    return groups((site * 128 + np.frexp(graph.bytes)[1]) * 2 + (graph.wait > 0))[0]


def typical(graph: Graph) -> Durations:
    """No call keeps its own time, so only the dependencies can put each wait back where it was."""
    kind = cost_classes(graph)
    return measured(graph, cost=(np.bincount(kind, graph.cost) / np.bincount(kind))[kind])


def changed(graph: Graph, change: WhatIf) -> Durations:
    spanned = np.minimum(graph.spanned, graph.calls.burst)
    burst = (graph.calls.burst - spanned * (1 - 1 / change.spans)) / change.compute
    for cluster, factor in change.clusters.items():
        burst[graph.calls.cluster == cluster] /= factor
    if change.balanced:
        ranks = graph.calls.rank[graph.calls.first]
        for lanes in [np.isin(ranks, group) for group in change.groups] or [np.ones(len(ranks), bool)]:
            burst = _balanced(graph, _shared(graph, burst, lanes), lanes & graph.calls.main)
    durations = measured(graph, burst)
    if change.latency is None and change.bandwidth is None:
        return durations
    return _on_network(graph, durations, change)


def _shared(graph: Graph, burst: Array, members: Array) -> Array:
    """Each serial burst is shared with the ranks that wait for it. `members` says which lanes take part."""
    calls, count, lanes = graph.calls, len(graph.calls), len(graph.calls.first)
    call = np.flatnonzero(graph.wait > 0)
    culprit, pair = culprits(graph, call), calls.pairs[0]
    within = members[calls.lane[call]] & members[calls.lane[culprit]]
    call, culprit = call[within], culprit[within]
    pair_of_lane = calls.pairs_by_lane[0]
    by_culprit, by_all = (np.bincount(key, calls.burst)[key[culprit]] for key in (pair_of_lane, pair))
    others_part = (by_all - by_culprit) / np.maximum(by_culprit, 1) / max(members.sum() - 1, 1)
    work, lane = calls.burst[culprit], calls.lane[culprit]
    # Ranks that take turns in the same code keep the others waiting too, so all such work counts for whose it is.
    awaited = works_alone(work, 0 * work, graph.wait[call])
    by_lane = np.bincount(lane, (work - calls.blocked[culprit]) * awaited, lanes)
    serial = works_alone(work, others_part * work, graph.wait[call]) & is_one_ranks(
        by_lane[lane], by_lane.sum()
    )
    call, culprit = call[serial], culprit[serial]
    part = burst[culprit] / (np.bincount(culprit, minlength=count)[culprit] + 1)
    return np.asarray(burst + np.bincount(call, part, count) - np.bincount(culprit, part, count))


def _balanced(graph: Graph, burst: Array, members: Array) -> Array:
    """Equal bursts wherever all ranks run the same code, and equal work between two collectives of them all."""
    calls = graph.calls
    main = np.flatnonzero(members[calls.lane])
    lanes, lane, work = int(members.sum()), calls.lane[main], burst[main]
    if lanes < 2:
        return burst

    pair = calls.pairs[0][main]
    pair_of_lane, first = groups(pair, lane)
    order = stable_order(pair_of_lane)
    occurrence = np.empty(len(pair_of_lane), np.int64)
    occurrence[order] = np.arange(len(pair_of_lane)) - latest(np.diff(pair_of_lane[order], prepend=-1) != 0)
    times, owners = np.bincount(pair_of_lane), np.bincount(pair[first])
    uneven = np.bincount(pair[first], times * owners[pair[first]] != np.bincount(pair)[pair[first]])
    same, _ = groups(pair, occurrence)
    work = np.where(
        (owners[pair] == lanes) & (uneven[pair] == 0), np.bincount(same, work)[same] / lanes, work
    )

    cut = np.zeros(len(calls), bool)
    joint = graph.collectives
    cut[joint.enter[joint.all_to_all & joint.whole & (joint.size >= lanes)]] = True
    passed = np.cumsum(cut) - cut
    stretch = passed[main] - passed[calls.first][lane]
    stretch_of_lane, _ = groups(stretch, lane)
    work = work + 1e-3  # a rank without any work gets its share too
    balanced = burst.copy()
    balanced[main] = (
        work
        * (np.bincount(stretch, work)[stretch] / lanes)
        / np.bincount(stretch_of_lane, work)[stretch_of_lane]
    )
    return balanced


def _on_network(graph: Graph, durations: Durations, change: WhatIf) -> Durations:
    """A transfer takes steps x latency + bytes / bandwidth. The part that is not given stays as measured."""
    dependencies, calls = graph.dependencies, graph.calls
    small = (durations.flight / dependencies.steps)[
        (graph.wait[dependencies.target] > 0) & (dependencies.bytes <= _SMALL_MESSAGE)
    ]
    # Only a small message that was waited for shows the latency. Without one, bytes are what takes the time.
    latency = np.median(small) if len(small) else 0
    delay = np.where(
        dependencies.bytes > _SMALL_MESSAGE,
        np.minimum(durations.flight, dependencies.steps * latency),
        durations.flight,
    )
    wire = durations.flight - delay
    if change.latency is not None:
        delay = dependencies.steps * (change.latency * 1e9)
    if change.bandwidth is not None:
        wire = dependencies.bytes * (1e9 / change.bandwidth)
    flight = delay + wire

    longest = np.zeros(len(calls))
    np.maximum.at(longest, dependencies.target, flight)
    return Durations(
        durations.burst, np.where(graph.dependent, np.minimum(graph.cost, longest), graph.cost), flight
    )
