"""A sample of bursts that can be merged up the tree without bias.

Bursts are sorted into strata by their pair of sites and a coarse grid over their metrics. Each stratum keeps
its exact count and the few members that drew the lowest random priority, so a kind of burst that one rank in
thousands has is still there at the root. That is the sample in time. The sample in space is the latest bursts
of a few ranks, in order, which shows whether two kinds take turns.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from onlinetrace.arrays import Array, Columns, look_up, mix, run_starts, sum_by_key, table

STRATUM_WIDTH = 0.125
PER_STRATUM = 6
MOST_STRATA = 768
PER_CHOSEN_RANK = 256

_STRATUM = np.dtype(
    [("key", "i8"), ("count", "i8"), ("time", "f8"), ("ranks", "i8"), ("moments", "f8", (2,))]
)


class BurstSample(TypedDict):
    strata: Array
    points: Array  # stratum, priority, edge, rank, wall, values
    sequence: Array  # the same fields, for the chosen ranks' bursts in order


def metric_values(bursts: Columns, metrics: Sequence[str], counters: Sequence[str]) -> Array:
    """A row for each burst: the logarithms of its metrics, then of its duration. NaN where not measured.

    Duration is CPU time, which losing the core does not stretch, except where the thread slept by itself.
    """

    def measured(name: str) -> Array:
        if name == "duration":
            return np.where((bursts["cpu"] > 0) & ~bursts["slept"], bursts["cpu"], bursts["wall"]) * 1e-9
        if name == "ipc":
            return np.asarray(measured("instructions") / measured("cycles"))
        if name not in counters:
            return np.full(len(bursts["wall"]), np.nan)
        count = bursts["counters"][:, counters.index(name)]
        return np.where(count >= 0, count + 1.0, np.nan)

    columns = [np.log(np.maximum(measured(name), 1e-9)) for name in (*metrics, "duration")]
    return np.stack(columns, axis=1).astype(np.float32)


def draw(bursts: Columns, chosen: Sequence[int], random: np.random.Generator) -> BurstSample:
    """`bursts` has `edge`, `rank`, `wall`, `values`, `weight` and `age` (when the window closed), by rank and time."""
    usable = np.flatnonzero(~np.isnan(bursts["values"].sum(axis=1)))
    cells = np.floor(bursts["values"][usable, :-1] / STRATUM_WIDTH).astype(np.int64)
    keys = mix(bursts["edge"][usable], *cells.T)[: len(usable)]
    order = np.argsort(keys, kind="stable")
    keys, rows = keys[order], usable[order]
    stratum = np.cumsum(run_starts(keys)) - 1
    weight = bursts["weight"][rows]
    strata = table(
        _STRATUM,
        key=keys[run_starts(keys)],
        count=np.rint(np.bincount(stratum, weight)),
        time=np.bincount(stratum, bursts["wall"][rows] * weight),
        ranks=np.bincount(stratum, run_starts(keys, bursts["rank"][rows])),
        moments=np.column_stack(
            [np.bincount(stratum, weight * bursts["age"][rows] ** power) for power in (1.0, 2.0)]
        ),
    )
    priority = random.random(len(rows), np.float32)
    # Sorting every priority is wasted work: the lowest of a large stratum are all but surely under this.
    likely = priority * np.bincount(stratum)[stratum] < 5 * PER_STRATUM
    points = _points(bursts, rows[likely])
    points["stratum"], points["priority"] = keys[likely], priority[likely]
    latest = [usable[bursts["rank"][usable] == rank][-PER_CHOSEN_RANK:] for rank in chosen]
    return _bounded(strata, points, _points(bursts, np.concatenate([usable[:0], *latest])))


def merge(samples: Sequence[BurstSample]) -> BurstSample:
    return _bounded(
        sum_by_key([sample["strata"] for sample in samples]),
        np.concatenate([sample["points"] for sample in samples]),
        np.concatenate([sample["sequence"] for sample in samples]),
    )


def weights(sample: BurstSample) -> tuple[Array, Array]:
    """For each point, its stratum, and the fraction of that stratum which it stands for."""
    index = look_up(sample["strata"]["key"], sample["points"]["stratum"])
    return sample["strata"][index], 1 / np.bincount(index)[index]


def _points(bursts: Columns, rows: Array) -> Array:
    fields = [("stratum", "i8"), ("priority", "f4"), ("edge", "i8"), ("rank", "i4"), ("wall", "f4")]
    dtype = np.dtype([*fields, ("values", "f4", bursts["values"].shape[1:])])
    return table(dtype, **{name: bursts[name][rows] for name in ("edge", "rank", "wall", "values")})


def _bounded(strata: Array, points: Array, sequence: Array) -> BurstSample:
    if len(strata) > MOST_STRATA:
        # Between total time and time per rank, so that what dominates a single rank survives.
        importance = strata["time"] / np.sqrt(strata["ranks"])
        strata = strata[np.sort(np.argsort(-importance)[:MOST_STRATA])]
        points = points[look_up(strata["key"], points["stratum"]) >= 0]
    points = points[np.lexsort((points["priority"], points["stratum"]))]
    place = np.arange(len(points)) - np.searchsorted(points["stratum"], points["stratum"])
    return BurstSample(strata=strata, points=points[place < PER_STRATUM], sequence=sequence)
