"""What a region would gain from mending each of its largest losses, found by replaying it mended."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import groups
from onlinetrace.insight import changes
from onlinetrace.insight.graph import Graph
from onlinetrace.insight.replay import Durations
from onlinetrace.insight.waiting import Cause, Charges, State, shares_core

_BURSTS_TRIED = 3
_CALLS_TRIED = 2
SMALLEST = 0.005  # of the ranks' time


class Loss(NamedTuple):
    """`kind` is imbalance, serialisation, transfer, off_cpu or blocked."""

    kind: str
    cause: Cause


@dataclass
class Gain:
    lost: float = 0  # by the mean rank
    saved: float = 0  # elapsed


def candidates(graph: Graph, charges: Charges, time: float) -> Iterator[tuple[Loss, float, Durations]]:
    """Each loss, the time that ranks lose by it, and the durations without it. `time` is the region's."""
    calls = graph.calls
    main = calls.main[calls.lane]
    least = SMALLEST * time * calls.main.sum()
    cost = graph.cost.astype(float)

    crowded = shares_core(graph) & main
    if crowded.any():
        kind = changes.cost_classes(graph)
        order = np.lexsort((graph.cost, kind))
        counts = np.bincount(kind)
        usual = graph.cost[order[np.cumsum(counts) - counts + (counts - 1) // 4]][kind]
        cost = np.where(crowded | crowded[graph.late], np.minimum(cost, usual), cost)
    waits = np.bincount(charges.cause, charges.time, len(charges.causes))
    by_cause = dict(zip(charges.causes, waits.tolist(), strict=True))
    lost = float((calls.preempted + graph.cost - cost)[main].sum())
    if lost > least:
        cause = Cause(State.OFF_CPU)
        mended = changes.measured(graph, calls.burst - calls.preempted, cost)
        yield Loss("off_cpu", cause), lost + by_cause.get(cause, 0), mended

    in_bursts = [n for n in np.argsort(-waits) if charges.causes[n].state in (State.COMPUTING, State.BLOCKED)]
    blocked = calls.blocked * main
    for number in in_bursts[:_BURSTS_TRIED]:
        if waits[number] > least:
            cause = charges.causes[number]
            blocked[(calls.previous == cause.previous) & (calls.site == cause.site)] = 0
            yield _shared_out(graph, charges, number)
    if blocked.sum() > least:
        yield (
            Loss("blocked", Cause(State.BLOCKED)),
            blocked.sum(),
            changes.measured(graph, calls.burst - blocked),
        )

    pair, examples = calls.pairs
    sites, site = np.unique(calls.site[examples], return_inverse=True)
    known = cost * (main & ~graph.blind)
    costs = np.bincount(site[pair], known)
    for number in np.argsort(-costs)[:_CALLS_TRIED]:
        if costs[number] > least:
            mended = changes.measured(graph, cost=graph.cost - known * (site[pair] == number))
            yield Loss("transfer", Cause(State.IN_MPI, site=int(sites[number]))), costs[number], mended


def _shared_out(graph: Graph, charges: Charges, number: int) -> tuple[Loss, float, Durations]:
    """Each late burst hands work to the ranks that wait for it, until all would arrive together."""
    calls, count = graph.calls, len(graph.calls)
    rows = np.flatnonzero(
        (charges.cause == number) & (calls.lane[charges.call] != calls.lane[charges.culprit])
    )
    taker, first = groups(charges.culprit[rows] * len(calls.first) + calls.lane[charges.call[rows]])
    culprit, call = charges.culprit[rows[first]], charges.call[rows[first]]
    wait = np.minimum(np.bincount(taker, charges.time[rows]), calls.burst[culprit])
    shed = np.bincount(culprit, wait, count) / (np.bincount(culprit, minlength=count) + 1)
    burst = np.maximum(calls.burst - shed + np.bincount(call, wait - shed[culprit], count), 0)

    # It is imbalance if the late ranks have more work in all, or if the others ran the same code at the same
    # time and were done sooner. Otherwise they take turns.
    useful = calls.by_lane(calls.burst)
    taken = np.bincount(calls.lane[call], wait, len(useful))
    ahead = np.sum(wait * (useful[calls.lane[culprit]] - useful[calls.lane[call]]))
    cause = charges.causes[number]
    runs_it = calls.by_lane((calls.previous == cause.previous) & (calls.site == cause.site)) > 0
    alongside = runs_it[calls.lane[call]] & (graph.wait[call] < 0.9 * calls.burst[culprit])
    uneven = 2 * ahead > np.sum(taken**2) or 2 * wait[alongside].sum() > wait.sum()
    kind = "imbalance" if uneven else "serialisation"
    lost = float(charges.time[charges.cause == number].sum())
    return (
        Loss("blocked" if cause.state is State.BLOCKED else kind, cause),
        lost,
        changes.measured(graph, burst),
    )
