"""Small array tools for sorting, grouping and summing."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace import native

Array = NDArray[Any]
Columns = dict[str, Array]

_FIRST_TABLE_BITS = 13  # of a hash table that stays in the processor's cache


def mix(*columns: Array | int) -> Array:
    """A 63-bit hash of each row of integer columns."""
    state = np.zeros(np.broadcast(*columns).shape or 1, np.uint64)
    for column in columns:
        np.bitwise_xor(state, np.asarray(column), out=state, dtype=np.uint64, casting="unsafe")
        state *= np.uint64(0x9E3779B97F4A7C15)
        state += np.uint64(1)
        state ^= state >> np.uint64(29)
    state *= np.uint64(0xBF58476D1CE4E5B9)
    state >>= np.uint64(1)
    return state.view(np.int64)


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


def bounds_passed(bounds: Array, values: Array) -> Array:
    """For each integer, how many of the rising `bounds` are not above it. It is quicker than `searchsorted`."""
    if not len(bounds):
        return np.zeros(len(values), np.int64)
    passed = np.empty(len(values), np.int64)
    native.call(
        "count_bounds", len(values), native.integers(values), len(bounds), native.integers(bounds), passed
    )
    return passed


def distinct(values: Array) -> tuple[Array, Array]:
    """The different integers, rising, and the place of each value among them."""
    place, examples = groups(values)
    return values[examples], place


def stable_order(keys: Array) -> Array:
    """A stable `argsort` of integers. NumPy sorts several times quicker where a key and its row fit in one word."""
    bits, least = len(keys).bit_length(), int(keys.min()) if len(keys) else 0
    if (int(keys.max(initial=least)) - least).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    packed = np.subtract(keys, least, dtype=np.int64)
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return np.asarray(packed)


def order_by_counting(keys: Array, count: int) -> tuple[Array, Array]:
    """The stable order of keys from 0 to below `count`; and where each key's rows begin in it, then its end."""
    if len(keys) and not 0 <= keys.min() <= keys.max() < count:
        raise IndexError("a key is out of range")
    offsets, order = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int64)
    native.call("sort_by_counting", len(keys), native.integers(keys), count, offsets, order)
    return order, offsets[:-1]


def mapped(values: Array, function: Callable[[int], int]) -> Array:
    """The function's result for each value. It is called once for each distinct one, in rising order."""
    different, index = distinct(values)
    return np.asarray(np.array([function(value) for value in different.tolist()], np.int64)[index])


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
    """The number of each row's group of equal rows, and the first row of each. One column's groups rise with it."""
    key = native.integers(columns[0])
    for column in columns[1:]:  # one 64-bit hash stands for the row
        key = key * 0x5851F42D4C957F2D
        key += column
    number, first = np.empty(len(key), np.int64), np.empty(len(key), np.int64)
    most_bits = len(key).bit_length() + 1
    for bits in min(_FIRST_TABLE_BITS, most_bits), most_bits:
        table = np.zeros(1 << bits, np.int64)
        if (count := native.call("number_keys", len(key), key, bits, table, number, first)) >= 0:
            break
    order, place = np.argsort(key[first[:count]]), np.empty(count, np.int64)
    place[order] = np.arange(count)
    return place[number], first[order]


def largest(group: Array, values: Array, count: int) -> Array:
    """The last row with the largest value in each of `count` groups, or -1 for an empty group."""
    assert len(group) == len(values)
    is_real = values.dtype.kind == "f"
    values, chosen = np.ascontiguousarray(values, float if is_real else np.int64), np.full(count, -1)
    if not native.call(
        "largest_of_groups", len(group), native.integers(group), values, is_real, count, chosen
    ):
        raise IndexError("there is no such group")
    return chosen


def latest(marked: Array) -> Array:
    """For each row, the last marked row at or before it, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def rows_at(columns: Columns, at: Array | slice) -> Columns:
    return {name: column[at] for name, column in columns.items()}
