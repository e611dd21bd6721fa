"""Clusters a sample of bursts by density. Only the front-end imports this module.

Metrics are logarithms, so every distance is a ratio, and the same constants suit any program. Bursts between
different pairs of sites are never in one cluster.
"""

import numpy as np

from onlinetrace.arrays import Array, mix, quantiles
from onlinetrace.structure import sampling
from onlinetrace.structure.classify import absorb, box_dtype, classify
from onlinetrace.structure.density import ALGORITHMS, APART, CELL, REACH

DENSITY = 0.02  # a core has this much of its pair of sites' bursts or time, or of its ranks' time, in reach
SMALLEST_SHARE = 0.001  # of compute time
SMALLEST_SINGLE_SHARE = 0.03  # for a burst that came only once or twice on each rank
SMALLEST_RANK_SHARE = 0.02  # of the time of the ranks that have it
# A busy neighbour on the same core or memory stretches the same work by up to about this much.
MACHINE_NOISE = float(np.log(1.7))


def find_clusters(sample: sampling.BurstSample, rank_time: float, algorithm: str, timed: bool) -> Array:
    """A box for each cluster, without ids.

    `rank_time` is one rank's time in the window, in the unit of `wall`. `timed` says that the first metric
    is duration, which the machine's speed can split.
    """
    points = sample["points"]
    boxes = np.zeros(0, box_dtype(points["values"].shape[1]))
    if not len(points):
        return boxes
    strata, fraction = sampling.weights(sample)
    count, time = strata["count"] * fraction, strata["time"] * fraction
    # A burst that came once may be a hiccup, however long it was.
    recurring = strata["count"] > 1
    rank_share = recurring * time / strata["ranks"] / rank_time
    _, edge = np.unique(points["edge"], return_inverse=True)
    density = np.max(
        [
            count / np.bincount(edge, count)[edge],
            recurring * time / np.bincount(edge, time)[edge],
            rank_share,
        ],
        0,
    )

    grid = np.round(points["values"][:, :-1] / CELL).astype(np.int64)
    _, first, cell = np.unique(mix(edge, *grid.T), return_index=True, return_inverse=True)
    cells = np.column_stack([edge[first] * APART, grid[first] * CELL])
    labels = ALGORITHMS[algorithm](cells, np.bincount(cell, density) / DENSITY)[cell]

    groups = np.where(labels >= 0, labels * (edge.max() + 1) + edge, -1)
    clusters = []
    for group in np.unique(groups[groups >= 0]):
        members = np.flatnonzero(groups == group)
        share, bursts = time[members].sum() / time.sum(), count[members].sum()
        repeated = bursts > 2 * strata["ranks"][members].max()
        if share >= (SMALLEST_SHARE if repeated else SMALLEST_SINGLE_SHARE) or (
            repeated and rank_share[members].sum() >= SMALLEST_RANK_SHARE
        ):
            age, square = fraction[members] @ strata["moments"][members] / bursts
            when = age, np.sqrt(max(square - age**2, 0))
            clusters.append((*_box(points[members], count[members]), time[members].sum(), when))
    boxes = np.array(clusters, boxes.dtype)
    return _join_speeds(boxes, sample["sequence"]) if timed else boxes


def _box(points: Array, count: Array) -> tuple[object, ...]:
    values = points["values"]
    low, high = quantiles(values[:, 0], count, (0.1, 0.9))
    centre = count @ values / count.sum()
    return points["edge"][0], 0, values.min(axis=0), values.max(axis=0), centre, high - low


def _join_speeds(boxes: Array, sequence: Array) -> Array:
    """Joins clusters that may be the same work at two speeds."""
    boxes = boxes[np.argsort(-boxes["time"])]
    kept: list[int] = []
    for index, box in enumerate(boxes):
        for other in kept:
            if boxes["edge"][other] == box["edge"] and not _distinct(boxes[[other, index]], sequence):
                absorb(boxes, other, box)
                break
        else:
            kept.append(index)
    return boxes[kept]


def _distinct(pair: Array, sequence: Array) -> bool:
    """Two close kinds are real when both are narrow and they take turns; a machine's speed comes in spells."""
    gap = np.abs(pair["centre"][0] - pair["centre"][1])
    if gap.max() > MACHINE_NOISE or np.any(gap[1:-1] > 2 * REACH):
        return True
    if gap[0] < 4 * pair["spread"].max():
        return False
    pair["id"] = 1, 2
    labels = classify(pair, sequence["edge"], sequence["values"], reach=REACH)
    labels = labels[labels > 0]
    fewest = np.bincount(labels, minlength=3)[1:].min()
    # A few strays among the other kind's spell also take turns with it, but are too few for their cluster.
    counts = pair["time"] / np.exp(pair["centre"][:, -1])
    enough = max(8, 0.5 * len(labels) * counts.min() / counts.sum())
    return bool(fewest >= enough and np.count_nonzero(np.diff(labels)) >= 0.75 * fewest)
