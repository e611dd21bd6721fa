"""Divides the time in a region's calls by cause, and gives the durations that would mend each cause."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from onlinetrace.arrays import Array, distinct, groups
from onlinetrace.model.detail import Pair
from onlinetrace.replay import changes
from onlinetrace.replay.dependencies import WaitKind
from onlinetrace.replay.engine import Durations
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.waiting import STATES, Charges, State, shares_core

Column = Literal["imbalance", "serialisation", "transfer", "off_cpu", "blocked"]  # of the breakdown

_WITH_RANKS = 24  # the largest parts say which ranks they are of
_WORTH_A_REPLAY = 0.005  # of the ranks' time
_NOT_COMPUTING: dict[State, Column] = {
    State.BLOCKED: "blocked",
    State.OFF_CPU: "off_cpu",
    State.IN_MPI: "transfer",
}


class Part(NamedTuple):
    """Time in the call that ends the pair `call`. A wait has a `kind`, and mostly a `burst` that caused it."""

    column: Column
    call: Pair
    burst: Pair | None = None
    kind: WaitKind | None = None
    site: int = -1  # of that call, or of the one that ended the polls


@dataclass
class Spent:
    time: float = 0
    ranks: set[int] = field(default_factory=set)
    late_ranks: set[int] = field(default_factory=set)
    cluster: int = 0

    def add(self, other: "Spent", weight: float = 1) -> None:
        self.time += other.time * weight
        self.ranks |= other.ranks
        self.late_ranks |= other.late_ranks
        self.cluster = self.cluster or other.cluster


def divide(graph: Graph, charges: Charges) -> Iterator[tuple[Part, Spent]]:
    """The main threads' calls, but for what may hide a wait for an unknown rank. A part may come twice."""
    yield from _waits(graph, charges)
    calls = graph.calls
    known, (pair, examples) = calls.on_main & ~graph.blind, calls.places
    keys = np.column_stack([column[examples] for column in (*calls.spent, calls.site)]).tolist()
    cost = _uncrowded_cost(graph)
    costs: dict[Column, Array] = {"transfer": cost, "off_cpu": graph.cost - cost}
    for column, time in costs.items():
        sums = np.bincount(pair, time * known) if time.any() else np.zeros(len(keys))
        for (previous, site, last), total in zip(keys, sums.tolist(), strict=True):
            if total > 0:
                yield Part(column, (previous, site), site=last), Spent(total)


def mended(graph: Graph, charges: Charges, time: float) -> Iterator[tuple[Column, float, Durations]]:
    """For being off the CPU and for being blocked: the time that ranks lose, and the durations without it."""
    calls = graph.calls
    main, cost = calls.on_main, _uncrowded_cost(graph)
    waits = np.bincount(charges.state, charges.time, len(STATES))
    for state, bursts, costs in (
        (State.OFF_CPU, calls.preempted, cost),
        (State.BLOCKED, calls.blocked, graph.cost),
    ):
        lost = float((bursts + graph.cost - costs)[main].sum() + waits[STATES.index(state)])
        if lost > _WORTH_A_REPLAY * time * calls.main.sum():
            yield _NOT_COMPUTING[state], lost, changes.measured(graph, calls.burst - bursts, costs)


def foremost(ranks: Array, time: Array) -> set[int]:
    """The ranks with a real part in the time."""
    total = np.bincount(ranks, time)
    return set(np.flatnonzero(total > 0.2 * total.max()).tolist())


def _waits(graph: Graph, charges: Charges) -> Iterator[tuple[Part, Spent]]:
    calls, call, culprit = graph.calls, charges.call, charges.culprit
    in_burst = np.isin(charges.state, [STATES.index(State.COMPUTING), STATES.index(State.BLOCKED)])
    cause = np.where(in_burst, calls.pairs[0][culprit], -1)
    group, first = groups(*(sites[call] for sites in calls.spent), cause, charges.state, graph.kind[call])
    times, uneven = np.bincount(group, charges.time), _is_imbalance(graph, charges)
    for place, number in enumerate(np.argsort(-times).tolist()):
        row, spent = first[number], Spent(float(times[number]))
        if place < _WITH_RANKS:
            rows = np.flatnonzero(group == number)
            spent.ranks = foremost(calls.rank[call[rows]], charges.time[rows])
            spent.late_ranks = foremost(calls.rank[culprit[rows]], charges.time[rows])
            spent.cluster = int(np.bincount(calls.cluster[culprit[rows]], charges.time[rows]).argmax())
        column = _NOT_COMPUTING.get(STATES[charges.state[row]]) or (
            "imbalance" if uneven[cause[row]] else "serialisation"
        )
        burst = (int(calls.previous[culprit[row]]), int(calls.site[culprit[row]])) if in_burst[row] else None
        previous, site = (int(sites[call[row]]) for sites in calls.spent)
        yield (
            Part(
                column, (previous, site), burst, WaitKind(graph.kind[call[row]]), int(calls.site[call[row]])
            ),
            spent,
        )


def _is_imbalance(graph: Graph, charges: Charges) -> Array:
    """For each pair of sites, whether most waiting for its bursts is imbalance. Otherwise ranks take turns.

    It is where the waiting rank ran the same code at the same time, or as far as it has less work in all. A master,
    or a rank at a border, runs that code between sites of its own. So it is enough that the waiting rank has one of
    the two sites, or that both go on to one collective.
    """
    calls, (pair, examples) = graph.calls, graph.calls.pairs
    call, time, culprit = (column[charges.state == STATES.index(State.COMPUTING)] for column in charges[:3])
    lane, lanes = calls.lane[call], len(calls.first)
    runs_it = graph.kind[call] == WaitKind.COLLECTIVE
    ran = calls.pairs_by_lane[1]
    for ends in calls.previous, calls.site:
        end = distinct(ends[examples])[1]
        runs_it |= np.isin(end[pair[culprit]] * lanes + lane, end[pair[ran]] * lanes + calls.lane[ran])
    alongside = runs_it & (graph.wait[call] < 0.9 * calls.burst[culprit])
    useful = calls.by_lane(calls.burst)
    spare = np.maximum(useful[calls.main].max() - useful - np.bincount(lane, time * alongside, lanes), 0)
    excused = np.minimum(spare / np.maximum(np.bincount(lane, time * ~alongside, lanes), 1), 1)
    vote = time * (np.where(alongside, 1, excused[lane]) - 0.5)
    return np.asarray(np.bincount(pair[culprit], vote, len(examples)) > 0)


def _uncrowded_cost(graph: Graph) -> Array:
    """Where either end of a call shares its core, the call would cost what the quicker ones like it do."""
    crowded = shares_core(graph) & graph.calls.on_main
    if not crowded.any():
        return np.asarray(graph.cost)
    kind = changes.cost_classes(graph)
    least, width, counts = graph.cost.min(), np.ptp(graph.cost) + 1, np.bincount(kind)
    by_kind = np.sort(kind * width + (graph.cost - least))
    usual = (by_kind[np.cumsum(counts) - counts + (counts - 1) // 4] % width + least)[kind]
    return np.asarray(np.where(crowded | crowded[graph.late], np.minimum(graph.cost, usual), graph.cost))
