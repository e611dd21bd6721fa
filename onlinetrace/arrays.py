"""Small array tools for sorting, grouping and summing."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]


def mix(*columns: Array | int) -> Array:
    """A 63-bit hash of each row of integer columns."""
    state = np.zeros(np.broadcast(*columns).shape or 1, np.uint64)
    for column in columns:
        state = (state ^ np.asarray(column).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        state ^= state >> np.uint64(29)
    return ((state * np.uint64(0xBF58476D1CE4E5B9)) >> np.uint64(1)).astype(np.int64)


def text_key(text: str) -> int:
    """A 63-bit hash that is the same in every process, and 0 for no text."""
    digest = hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1 if text else 0


def run_starts(*columns: Array) -> Array:
    """True on each row that differs from the row before in any column."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def look_up(keys: Array, wanted: Array) -> Array:
    """The index of each wanted value in the sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    index = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[index] == wanted, index, -1)


def mapped(values: Array, function: Callable[[int], int]) -> Array:
    """The function's result for each value. It is called once for each distinct one, in rising order."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.asarray(np.array([function(value) for value in distinct.tolist()], np.int64)[index])


def last_until(rows: Array, times: Array, limits: Array) -> Array:
    """For each limit, the last of `rows` whose time is not beyond it, or -1. `rows` are in order of their `times`."""
    return np.asarray(np.append(rows, -1)[np.searchsorted(times[rows], limits, "right") - 1])


def sum_by_key(tables: Sequence[Array], labels: Sequence[str] = ()) -> Array:
    """One row for each `key`, in order. Labels are alike within a key; every other field is added up."""
    rows = np.concatenate(tables)
    if not len(rows):
        return rows
    rows = rows[np.argsort(rows["key"], kind="stable")]
    starts = np.flatnonzero(run_starts(rows["key"]))
    sums = rows[starts]
    for name in rows.dtype.names or ():
        if name != "key" and name not in labels:
            sums[name] = np.add.reduceat(rows[name], starts)
    return sums


def join(parts: list[Array]) -> Array:
    """Records of one type, end to end. NumPy copies them much faster as bytes."""
    if len(parts) == 1:
        return parts[0]
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def table(dtype: np.dtype[Any], **columns: Any) -> Array:
    """A structured array from its columns. The first gives the length; those not given are zero."""
    rows = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        rows[name] = column
    return rows


def quantiles(values: Array, weights: Array, points: Sequence[float]) -> Array:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    index = np.searchsorted(total, np.asarray(points) * total[-1])
    return np.asarray(values[order[np.minimum(index, len(order) - 1)]])


def groups(*columns: Array) -> tuple[Array, Array]:
    """The number of each row's group of equal rows, and one row of each group."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:  # sorting one 64-bit hash is several times quicker than sorting by columns
        key = key * 0x5851F42D4C957F2D + column
    order = np.argsort(key)
    new = run_starts(key[order])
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


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def rows_at(columns: Columns, at: Array | slice) -> Columns:
    return {name: column[at] for name, column in columns.items()}
