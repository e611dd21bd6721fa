"""Grouping, as the other modules of this package need it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]


def groups(*columns: Array) -> tuple[Array, Array]:
    """The number of each row's group of equal rows, and one row of each group."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:  # sorting one 64-bit hash is several times quicker than sorting by columns
        key = key * 0x5851F42D4C957F2D + column
    order = np.argsort(key)
    new = np.ones(len(order), bool)
    new[1:] = np.diff(key[order]) != 0
    group = np.empty(len(order), np.int64)
    group[order] = np.cumsum(new) - 1
    return group, order[new]


def largest(group: Array, values: Array, count: int) -> Array:
    """The row with the largest value in each of `count` groups, or -1 for an empty group."""
    best = np.full(count, values.min(initial=0))
    np.maximum.at(best, group, values)
    rows = np.flatnonzero(values == best[group])
    chosen = np.full(count, -1)
    chosen[group[rows]] = rows
    return chosen


def latest(marked: Array) -> Array:
    """For each row, the last marked row at or before it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))
