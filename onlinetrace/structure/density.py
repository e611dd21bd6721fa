"""The ways to find dense groups. Each labels cells from 0, or -1 for noise, given their densities.

A cell is a core if the densities within REACH of it add up to 1. Its first coordinate is a multiple of APART.
"""

from collections.abc import Callable

import numpy as np

from onlinetrace.arrays import Array

REACH = 0.1  # bursts within 10% of each other are neighbours
CELL = REACH / 4
APART = 1000.0

_RADIUS = REACH * 1.01  # so that rounding cannot decide about cells that are exactly REACH apart


def _grid(cells: Array, density: Array) -> Array:
    """DBSCAN's labels, without scikit-learn or SciPy, whose import would double our start-up."""
    one, other = _neighbours(cells)
    core = np.bincount(one, density[other]) >= 1
    linked = core[one] & core[other]
    group = np.full(len(cells), len(cells))
    group[core] = np.unique(_components(len(cells), one[linked], other[linked])[core], return_inverse=True)[1]
    labels = group.copy()
    np.minimum.at(labels, one, group[other])
    return np.where(labels < len(cells), labels, -1)


def _components(count: int, one: Array, other: Array) -> Array:
    """For each cell, the lowest that a chain of links joins it to."""
    lowest = np.arange(count)
    while not np.array_equal(lowest[one], lowest[other]):
        np.minimum.at(lowest, lowest[one], lowest[other])
        while not np.array_equal(lowest, lowest[lowest]):
            lowest = lowest[lowest]
    return lowest


def _neighbours(cells: Array) -> tuple[Array, Array]:
    """Every pair of cells within reach, both ways round, and each cell with itself."""
    key = cells[:, 0] + cells[:, 1]
    order = np.argsort(key)
    low, high = np.searchsorted(key[order], [key - _RADIUS, key + _RADIUS])
    one = np.repeat(np.arange(len(cells)), high - low)
    other = order[np.arange(len(one)) + (high - np.cumsum(high - low))[one]]
    near = sum((axis[one] - axis[other]) ** 2 for axis in cells.T) <= _RADIUS**2
    return one[near], other[near]


def _dbscan(cells: Array, density: Array) -> Array:
    from sklearn.cluster import DBSCAN

    model = DBSCAN(eps=_RADIUS, min_samples=1, algorithm="kd_tree")
    return np.asarray(model.fit_predict(cells, sample_weight=density))


def _hdbscan(cells: Array, density: Array) -> Array:
    from hdbscan import HDBSCAN

    # It takes no weights, so each cell is repeated by its density.
    least, random = 5, np.random.default_rng(0)
    repeats = (np.minimum(density, 4) * least + random.random(len(cells))).astype(int)
    source = np.repeat(np.arange(len(cells)), repeats)
    labels = np.full(len(cells), -1)
    if len(source) > least:
        points = cells[source] + random.uniform(-CELL / 2, CELL / 2, (len(source), cells.shape[1]))
        model = HDBSCAN(least, cluster_selection_epsilon=REACH, allow_single_cluster=True, core_dist_n_jobs=1)
        np.maximum.at(labels, source, model.fit_predict(points))
    return labels


ALGORITHMS: dict[str, Callable[[Array, Array], Array]] = {
    "grid": _grid,
    "dbscan": _dbscan,
    "hdbscan": _hdbscan,
}
