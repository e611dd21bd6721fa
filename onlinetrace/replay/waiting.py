"""Charges each wait to what caused it."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from onlinetrace import native
from onlinetrace.arrays import Array, latest
from onlinetrace.replay.graph import Graph

_LOOK_BACK = 64  # of the late rank's calls, among which the cause of a wait is looked for
# What a burst takes beyond other ranks' bursts there counts this much more, since equal work makes nobody wait.
_EXCESS_WEIGHT = 4
_SCORE_STEPS = 2**30  # scores that differ by less than one are equal
_DOUBLINGS = 16  # blame passes along a chain of up to 2**16 waits
# A rank that is kept off the CPU for this share of its bursts shares its core, so it loses it in MPI too.
_SHARED_CORE = 0.1


class State(StrEnum):
    """What the rank that caused a wait was doing."""

    COMPUTING = "computing"
    BLOCKED = "blocked"
    OFF_CPU = "off_cpu"
    IN_MPI = "in_mpi"


STATES = list(State)


class Charges(NamedTuple):
    """Each `call` waited `time` because of the burst before the call `culprit`. `state` indexes STATES."""

    call: Array
    time: Array
    culprit: Array
    state: Array


def shares_core(graph: Graph) -> Array:
    """For each call, whether its thread shares a core."""
    calls = graph.calls
    is_shared = calls.by_lane(calls.preempted) > _SHARED_CORE * calls.by_lane(calls.burst * calls.metered)
    return calls.spread(is_shared)


def charge(graph: Graph, ideal_wait: Array) -> Charges:
    """A wait is split among the states. `ideal_wait` is each call's on a network with no cost."""
    calls = graph.calls
    call = np.flatnonzero(graph.wait > 0)
    culprit = culprits(graph, call)
    main = calls.main[calls.lane[call]]
    call, culprit = call[main], culprit[main]

    left, times = graph.wait[call].astype(float), {}
    for state, longer in (
        (State.OFF_CPU, calls.preempted[culprit] - calls.preempted[call]),
        (State.BLOCKED, calls.blocked[culprit] - calls.blocked[call]),
        (State.IN_MPI, graph.wait[call] - ideal_wait[call]),
        (State.COMPUTING, left),
    ):
        times[state] = np.clip(longer, 0, left)
        left -= times[state]
    crowded = times[State.IN_MPI] * shares_core(graph)[graph.late[call]]
    times[State.OFF_CPU] += crowded
    times[State.IN_MPI] -= crowded
    time = np.concatenate([times[state] for state in STATES])
    states, rows = np.divmod(np.flatnonzero(time > 0), max(len(call), 1))
    return Charges(call[rows], time[time > 0], culprit[rows], states)


def culprits(graph: Graph, waiting: Array) -> Array:
    """For each waiting call, the call whose burst delayed it most.

    The candidates are the late rank's calls since the waiting rank last depended on anyone. A burst counts
    for more where it is longer than other ranks' bursts there. A late rank that was itself waiting passes the
    blame on. What it did before a region of whole iterations is taken from that region's end.
    """
    calls = graph.calls
    late = graph.late[waiting]
    own_first = calls.first[calls.lane[waiting]]
    met = np.append(latest(graph.dependent), -1)[waiting - 1]
    since = np.where(met >= own_first, calls.exit[met], calls.entry[own_first] - calls.burst[own_first])
    origin = (calls.entry - calls.burst).min()
    width = calls.exit.max() - origin + 1

    def on_axis(call: Array | slice, time: Array) -> Array:
        """The lanes lie end to end, so that one search serves them all."""
        return np.asarray(calls.lane[call] * width + (time - origin))

    start = np.searchsorted(on_axis(slice(None), calls.entry), on_axis(late, since))

    pair, (pair_in_lane, examples) = calls.pairs[0], calls.pairs_by_lane
    usual = np.bincount(pair, calls.burst)[pair[examples]] / (len(calls.first) * np.bincount(pair_in_lane))
    by_burst = calls.burst + _EXCESS_WEIGHT * np.maximum(calls.burst - usual[pair_in_lane], 0)

    # Two scores for each call, in the order of time; the late call's own wait came too late to matter.
    scores = np.column_stack([by_burst, graph.wait]).ravel()
    best = _largest_between(scores, 2 * np.clip(start, late - _LOOK_BACK, late), 2 * late + 1)
    first, last = calls.first[calls.lane[late]], calls.last[calls.lane[late]]
    # The call that the late rank was in at that moment counts with the rest of its wait.
    going = np.minimum(start, late) - 1
    rest = np.minimum(calls.entry[going] + graph.wait[going] - since, graph.wait[going]) * (going >= first)
    best = np.where(rest > scores[best], 2 * going + 1, best)
    if calls.periodic:
        unseen = calls.entry[first] - calls.burst[first] - since
        at = np.flatnonzero(unseen > scores[best])
        last = last[at]
        reach = on_axis(last, calls.exit[last] - unseen[at])
        # Only the lanes' last calls are looked at.
        ends = np.unique(np.maximum(np.unique(last)[:, None] - np.arange(_LOOK_BACK + 1), 0))
        start = np.append(ends, len(calls))[np.searchsorted(on_axis(ends, calls.exit[ends]), reach)]
        best[at] = _largest_between(scores, 2 * np.clip(start, last - _LOOK_BACK, last), 2 * last + 2)
    culprit, waited = np.divmod(best, 2)

    upstream = np.where(waited, np.searchsorted(waiting, culprit), np.arange(len(waiting)))
    upstream = np.minimum(upstream, len(waiting) - 1)
    for _ in range(_DOUBLINGS):
        nearer, upstream = upstream, upstream[upstream]
        if np.array_equal(nearer, upstream):
            break
    return np.asarray(culprit[upstream])


def _largest_between(scores: Array, starts: Array, stops: Array) -> Array:
    """The index of the largest score in each range, or of the last of several."""
    best, steps = np.empty(len(starts), np.int64), _SCORE_STEPS / (scores.max() + 1)
    coarse = (scores * steps).astype(np.int64)
    native.call("largest_between", len(best), coarse, native.integers(starts), native.integers(stops), best)
    return best
