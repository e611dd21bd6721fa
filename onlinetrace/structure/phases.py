"""Phases: the repeating pieces of an iteration.

Each phase has an anchor that the exact totals count. A collective ends its phase. In a loop without
collectives, a long burst begins one. Every other call belongs to the long burst before it, if there has been
no collective since, and otherwise to the next anchor. So a phase's weight needs no trace.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, largest, latest, run_starts
from onlinetrace.model.calls import CallInfo, call_info
from onlinetrace.model.polls import is_spinning
from onlinetrace.structure.flows import loops_of, passing

_HEAVY = 0.01  # of the run
_LOOP = 20  # turns for each time that a loop is entered
_STEP_COLUMNS = ("count", "burst_start", "start", "end", "between")

# The pair of sites around a long burst, or -1 and the site of a collective.
Anchor = tuple[int, int]


class Totals(NamedTuple):
    """One rank's sums for each pair of consecutive sites. `time` is that of the burst and its call."""

    previous: Array
    site: Array
    count: Array  # type: ignore[assignment]
    compute: Array
    time: Array


class Phases(NamedTuple):
    """Sums in the order of the anchors."""

    count: Array  # type: ignore[assignment]
    compute: Array
    time: Array


class Steps(NamedTuple):
    """A region's calls in order, with no more than its phases need. Times are seconds."""

    pairs: list[tuple[int, int]]
    pair: Array
    first: Array  # whether a call is its thread's first
    compute: Array
    time: Array


def without_spinning(totals: Totals, calls: Mapping[int, str]) -> Totals:
    """With the loops around failed polls as waiting, not compute."""
    polls = [site for site, call in calls.items() if call_info(call).poll]
    between = np.isin(totals.previous, polls) & np.isin(totals.site, polls)
    return totals._replace(compute=totals.compute * ~(between & is_spinning(totals.compute, totals.count)))


def find_anchors(totals: Totals, calls: Mapping[int, str]) -> list[Anchor]:
    """`calls` names each site's MPI function."""
    sites, tail, head = _nodes(totals)
    meanings = [call_info(calls.get(site, "")) for site in sites.tolist()]
    collective = np.array([_ends_phase(call) for call in meanings], bool)
    poll = np.array([call.poll for call in meanings], bool)
    free = ~collective[tail] & ~collective[head]
    loops, loop = loops_of(tail[free], head[free], len(sites))
    # How often a poll fails depends on the machine, so it can count nothing.
    inside = free & (loop[tail] == loop[head]) & ~(poll[tail] & poll[head])
    least = _HEAVY * totals.time.sum()
    long = inside & (totals.compute > least)

    # A loop that only communicates is anchored where it spends most.
    entered = np.bincount(loop[head], totals.count * (loop[tail] != loop[head]), loops)
    often = np.flatnonzero(inside & (totals.count > _LOOP * np.maximum(entered, 1)[loop[head]]))
    heaviest = largest(loop[head[often]], totals.time[often], loops)
    bare = (np.bincount(loop[head], long, loops) == 0) & (np.bincount(loop[head], totals.time, loops) > least)
    long[often[heaviest[bare & (heaviest >= 0)]]] = True

    ends = [(-1, site) for site in np.unique(totals.site[collective[head]]).tolist()]
    return ends + sorted(zip(totals.previous[long].tolist(), totals.site[long].tolist(), strict=True))


def from_totals(totals: Totals, anchors: list[Anchor]) -> Phases:
    """Counts are exact. Where phases share calls, those calls' time is split as their counts are."""
    sites, tail, head = _nodes(totals)
    phase, begins = _label(list(zip(totals.previous.tolist(), totals.site.tolist(), strict=True)), anchors)
    plain, size = phase < 0, len(sites)
    times = np.column_stack([totals.compute, totals.time])
    flow = np.where(plain & (tail == head), 0, totals.count)
    came = flow / np.maximum(np.bincount(head, flow, size), 1e-12)[head]
    goes = flow / np.maximum(np.bincount(tail, flow, size), 1e-12)[tail]

    def spread(chance: Array, source: Array, to: Array, amounts: Array) -> Array:
        """What passes each site when the amounts at the sites move along plain edges."""
        return passing(source[plain], to[plain], chance[plain], amounts)

    def at(nodes: Array, amounts: Array, count: int = size) -> Array:
        return np.column_stack([np.bincount(nodes, column, count) for column in amounts.T])

    loose = times * plain[:, None]
    owned = times - loose
    if begins.any():
        owned += (came * begins)[:, None] * spread(came, head, tail, at(tail, loose))[head]
        after_burst = spread(came, tail, head, np.bincount(head, came * begins, size))
        loose *= np.clip(1 - after_burst, 0, 1)[tail, None]
    owned += goes[:, None] * spread(goes, tail, head, at(head, loose))[tail]
    return Phases(*at(phase[~plain], np.column_stack([totals.count, owned])[~plain], len(anchors)).T)


def counts(totals: Totals, anchors: list[Anchor]) -> Array:
    """The weights alone."""
    phase, _ = _label(list(zip(totals.previous.tolist(), totals.site.tolist(), strict=True)), anchors)
    return np.bincount(phase + 1, totals.count, len(anchors) + 1)[1:]


def pairs_of(rows: Columns) -> list[tuple[int, int]]:
    """The pairs of consecutive sites that occur."""
    return _paired(rows, np.flatnonzero(~rows["extra"]))[0]


def _paired(rows: Columns, calls: Array) -> tuple[list[tuple[int, int]], Array, Array]:
    """The first three fields of `Steps`, for the rows `calls`."""
    first = run_starts(rows["rank"][calls], rows["thread"][calls])
    previous, site = rows["previous_site"][calls], rows["site"][calls]
    # The site before a thread's first burst is the one that ends every iteration.
    unknown = (rows["iteration"][calls[first]] >= 0) & (previous[first] < 0)
    previous[first] = np.where(unknown, site[np.roll(first, -1)], previous[first])
    pair, examples = groups(previous, site)
    return list(zip(previous[examples].tolist(), site[examples].tolist(), strict=True)), pair, first


def steps_of(rows: Columns) -> Steps:
    at = np.flatnonzero(~rows["extra"])
    calls = {name: rows[name][at] for name in _STEP_COLUMNS}
    worked = np.where(is_spinning(calls["between"] / 1e9, calls["count"]), 0, calls["between"])
    compute = calls["start"] - calls["burst_start"] + worked
    return Steps(*_paired(rows, at), compute / 1e9, (calls["end"] - calls["burst_start"]) / 1e9)


def from_steps(steps: Steps, anchors: list[Anchor]) -> Phases:
    """A region's phases. It holds whole iterations, so each thread's calls are read as a ring."""
    phase, begins = (column[steps.pair] for column in _label(steps.pairs, anchors))
    anchored = phase >= 0
    start = latest(steps.first)
    end = len(phase) - 1 - latest(np.roll(steps.first, -1)[::-1])[::-1]
    before = latest(anchored)
    after = len(phase) - 1 - latest(anchored[::-1])[::-1]
    before = np.where(before >= start, before, before[end])
    after = np.where(after <= end, after, after[start])
    has_anchor = before >= start
    owner = phase[np.where(begins[before], before, after)[has_anchor]]
    sums = (np.bincount(owner, column[has_anchor], len(anchors)) for column in (steps.compute, steps.time))
    return Phases(np.bincount(phase[anchored], minlength=len(anchors)), *sums)


def model(durations: Array, weights: Array) -> float:
    """The run time."""
    return float(np.sum(durations * weights))


def figures(compute: Array, durations: Array, weights: Array, run_time: float) -> tuple[Array, Array, Array]:
    """Each phase's efficiency, its share of the run, and its room: that share less its compute."""
    return compute / durations, durations * weights / run_time, (durations - compute) * weights / run_time


def _ends_phase(call: CallInfo) -> bool:
    among_all = call.role == "collective" and call.pattern != "neighbours"
    return call.blocking and (among_all or call.pattern == "end")


def _nodes(totals: Totals) -> tuple[Array, Array, Array]:
    sites, index = np.unique(np.concatenate([totals.previous, totals.site]), return_inverse=True)
    return sites, index[: len(totals.site)], index[len(totals.site) :]


def _label(pairs: list[tuple[int, int]], anchors: list[Anchor]) -> tuple[Array, Array]:
    """The phase that each pair of sites anchors, or -1, and whether it begins that phase."""
    numbers = {anchor: number for number, anchor in enumerate(anchors)}
    phase = np.array([numbers.get((-1, pair[1]), numbers.get(pair, -1)) for pair in pairs], np.int64)
    return phase, np.array([*(previous >= 0 for previous, _ in anchors), False])[phase]
