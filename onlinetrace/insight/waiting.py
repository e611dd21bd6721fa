"""Charges each wait to the rank and burst that caused it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, groups, latest
from onlinetrace.insight.dependencies import Kind
from onlinetrace.insight.graph import Graph

_LOOK_BACK = 64  # calls
_DOUBLINGS = 16  # blame passes along a chain of up to 2**16 waits
_KEPT = 24
# A rank that is kept off the CPU for this share of its bursts shares its core, so it loses it in MPI too.
SHARED_CORE = 0.1


class State(StrEnum):
    """What the rank that caused a wait was doing."""

    COMPUTING = "computing"
    BLOCKED = "blocked"
    OFF_CPU = "off_cpu"
    IN_MPI = "in_mpi"


STATES = list(State)


class Cause(NamedTuple):
    """A burst by its sites. Inside MPI only `site` is set, and off the CPU neither."""

    state: State
    previous: int = -1
    site: int = -1


class Wait(NamedTuple):
    kind: Kind
    site: int
    cause: Cause


@dataclass
class Waited:
    time: float = 0
    ranks: set[int] = field(default_factory=set)
    late_ranks: set[int] = field(default_factory=set)
    cluster: int = 0

    def add(self, other: "Waited", weight: float = 1) -> None:
        self.time += other.time * weight
        self.ranks |= other.ranks
        self.late_ranks |= other.late_ranks
        self.cluster = self.cluster or other.cluster


class Charges(NamedTuple):
    """Each `call` waited `time` because of the call `culprit` or its burst. `state` indexes STATES."""

    call: Array
    time: Array
    culprit: Array
    state: Array
    cause: Array  # indexes `causes`
    causes: list[Cause]


def shares_core(graph: Graph) -> Array:
    """For each call, whether its thread shares a core."""
    calls = graph.calls
    return np.asarray(
        calls.by_lane(calls.preempted) > SHARED_CORE * calls.by_lane(calls.burst * calls.metered)
    )[calls.lane]


def charge(graph: Graph) -> Charges:
    calls = graph.calls
    call = np.flatnonzero(graph.wait > 0)
    culprit, in_mpi = _culprits(graph, call)
    main = calls.main[calls.lane[call]]
    call, culprit, in_mpi = call[main], culprit[main], in_mpi[main]

    wait, own = graph.wait[call], calls.burst[culprit] - calls.preempted[culprit]
    lost = np.minimum(wait, np.where(in_mpi, wait * shares_core(graph)[culprit], calls.preempted[culprit]))
    state = np.select(
        [in_mpi, 2 * calls.blocked[culprit] > np.minimum(own, wait)],
        [STATES.index(State.IN_MPI), STATES.index(State.BLOCKED)],
        STATES.index(State.COMPUTING),
    )
    time = np.concatenate([wait - lost, lost])
    state = np.concatenate([state, np.full(len(call), STATES.index(State.OFF_CPU))])
    call, culprit, state, time = (
        column[time > 0] for column in (np.tile(call, 2), np.tile(culprit, 2), state, time)
    )

    found, first = groups(calls.pairs[0][culprit] * len(STATES) + state)
    named = [
        _cause(STATES[state[row]], calls.previous[culprit[row]], calls.site[culprit[row]]) for row in first
    ]
    numbers = {cause: number for number, cause in enumerate(dict.fromkeys(named))}
    cause = np.array([numbers[cause] for cause in named], np.int64)[found]
    return Charges(call, time, culprit, state, cause, list(numbers))


def summarise(graph: Graph, charges: Charges) -> dict[Wait, Waited]:
    """The largest groups of waits, by their kind, site and cause."""
    calls = graph.calls
    kind, site = graph.kind[charges.call], calls.site[charges.call]
    group, first = groups(site, charges.cause * len(Kind) + kind)
    times = np.bincount(group, charges.time)
    waits = {}
    for number in np.argsort(-times)[:_KEPT]:
        rows, row = np.flatnonzero(group == number), first[number]
        time, culprit = charges.time[rows], charges.culprit[rows]
        waits[Wait(Kind(kind[row]), int(site[row]), charges.causes[charges.cause[row]])] = Waited(
            time=float(times[number]),
            ranks=foremost(calls.rank[charges.call[rows]], time),
            late_ranks=foremost(calls.rank[culprit], time),
            cluster=int(np.bincount(calls.cluster[culprit], time).argmax()),
        )
    return waits


def _culprits(graph: Graph, waiting: Array) -> tuple[Array, Array]:
    """For each waiting call, the call that delayed it most, and whether by its own cost and not its burst.

    The candidates are the late rank's calls since the waiting rank last depended on anyone. A burst counts
    for more where it is longer than other ranks' bursts there. A late rank that was itself waiting passes the
    blame on.
    """
    calls, count = graph.calls, len(graph.calls)
    late = graph.late[waiting]
    own_first = calls.first[calls.lane[waiting]]
    met = np.append(latest(graph.dependent), -1)[waiting - 1]
    since = np.where(met >= own_first, calls.exit[met], calls.entry[own_first] - calls.burst[own_first])
    origin = (calls.entry - calls.burst).min()
    width = calls.exit.max() - origin + 1
    start = np.searchsorted(
        calls.lane * width + (calls.entry - origin), calls.lane[late] * width + (since - origin)
    )
    start = np.clip(start, late - _LOOK_BACK, late)

    pair = calls.pairs[0]
    own, _ = groups(pair * len(calls.first) + calls.lane)
    usual = np.bincount(pair, calls.burst)[pair] / (len(calls.first) * np.bincount(own)[own])
    by_burst = calls.burst + 4 * np.maximum(calls.burst - usual, 0)

    # Three scores for each call, in the order of time; the late call's wait and cost came too late to matter.
    scores = np.column_stack([by_burst, graph.wait, graph.cost]).ravel()
    coded = (scores * (2**30 / (scores.max() + 1))).astype(np.int64) << 32 | np.arange(3 * count)
    order = np.argsort(start)  # `reduceat` also scans from each range to the next
    best = np.empty(len(waiting), np.int64)
    best[order] = np.maximum.reduceat(coded, np.column_stack([3 * start, 3 * late + 1])[order].ravel())[::2]
    culprit, part = np.divmod(best & 0xFFFFFFFF, 3)

    upstream = np.where(part == 1, np.searchsorted(waiting, culprit), np.arange(len(waiting)))
    upstream = np.minimum(upstream, len(waiting) - 1)
    for _ in range(_DOUBLINGS):
        upstream = upstream[upstream]
    return culprit[upstream], part[upstream] != 0


def _cause(state: State, previous: int, site: int) -> Cause:
    if state is State.OFF_CPU:
        return Cause(state)
    return Cause(state, -1 if state is State.IN_MPI else int(previous), int(site))


def foremost(ranks: Array, time: Array) -> set[int]:
    """The ranks with a real part in the time."""
    total = np.bincount(ranks, time)
    return set(np.flatnonzero(total > 0.2 * total.max()).tolist())
