"""Columns that are too long for memory. They lie in temporary files, and are used a batch at a time."""

import errno
import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from onlinetrace.arrays import Array, Columns, bounds_passed, order_by_counting
from onlinetrace.errors import InputError

# Rows in one batch: enough for whole-array speed, and some tens of megabytes.
BATCH = 200_000
# A file is mapped 2 ** this many rows at a time, since mapped pages count as the process's memory.
_WINDOW_BITS = 22
# Keys drawn for each batch to find where batches end. Their sizes then vary by about a sixth.
_KEYS_PER_BATCH = 32
# For this many consecutive rows, one system call is cheaper than a mapping's page faults.
_LONG_RUN = 200
_INT64 = np.iinfo(np.int64)

# The first of some consecutive rows, and the places between which they are among all.
_Run = tuple[int, int, int]
_Move = Callable[[int, list[memoryview], int], int]  # `os.preadv` or `os.pwritev`


class _Rows:
    """Some rows, and how to reach them in a file. That is worked out once, for any number of columns."""

    def __init__(self, at: slice | Array, length: int) -> None:
        self.at = at
        self.long_runs: list[_Run] = []
        # Failing those: the first row of each window with some, their numbers in it, and their places among all.
        self.by_window: list[tuple[int, Array, slice | Array]] = []
        if isinstance(at, slice):
            rows = range(length)[at]
            self.count, self.long_runs = len(rows), [(rows.start, 0, len(rows))]
            return
        self.count = len(at)
        if len(at) and not 0 <= at.min() <= at.max() < length:
            raise IndexError("a row is outside the column")
        steps = np.diff(at, prepend=-2)
        if np.count_nonzero(is_first := steps != 1) * _LONG_RUN <= len(at):
            edges = [*np.flatnonzero(is_first).tolist(), len(at)]
            self.long_runs = list(zip(at[edges[:-1]].tolist(), edges, edges[1:], strict=False))
            return
        bases = np.arange(0, length + (1 << _WINDOW_BITS), 1 << _WINDOW_BITS)
        parts: list[slice | Array] = []
        if steps.min() >= 0:
            parts += [slice(*ends) for ends in pairwise(np.searchsorted(at, bases).tolist())]
        else:
            order, offsets = order_by_counting(at >> _WINDOW_BITS, len(bases) - 1)
            parts += np.split(order, offsets[1:-1])
        for base, part in zip(bases.tolist(), parts, strict=False):
            if len(inside := at[part] - base):
                self.by_window.append((base, inside, part))

    @classmethod
    def of(cls, at: "slice | Array | _Rows", length: int) -> "_Rows":
        return at if isinstance(at, _Rows) else cls(at, length)


class DiskColumn:
    """Integers that are read and set like an array's, by a slice or an array of rows.

    The file has the narrowest type that holds them, and there is none while all are `fill`.
    """

    def __init__(self, length: int, dtype: DTypeLike, fill: int) -> None:
        self.dtype = np.dtype(dtype)
        self._length, self._fill = length, fill
        self._file: _File | None = None

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, at: slice | Array | _Rows) -> Array:
        rows = _Rows.of(at, self._length)
        if not self._file:
            return np.full(rows.count, self._fill, self.dtype)
        values = self._file.read(rows).astype(self.dtype, copy=False)
        if self._fill:
            values += self._fill
        return values

    def __setitem__(self, at: slice | Array | _Rows, values: Array) -> None:
        rows = _Rows.of(at, self._length)
        assert len(values) == rows.count
        # A new file reads as zeros, so it holds the differences from `fill`.
        least, most = (int(bound(initial=self._fill)) - self._fill for bound in (values.min, values.max))
        if least or most:
            self._widen(np.min_scalar_type(max(min(least, -most - 1), _INT64.min)))
        if not self._file:
            return
        stored = values.astype(self._file.dtype)
        if self._fill:
            stored -= self._fill
        self._file.write(rows, stored)

    def _widen(self, dtype: np.dtype[np.integer]) -> None:
        if self._file and self._file.dtype.itemsize >= dtype.itemsize:
            return
        narrow, self._file = self._file, _File(self._length, dtype)
        if narrow:
            for span in spans(self._length):
                rows = _Rows(span, self._length)
                if (old := narrow.read(rows)).any():
                    self._file.write(rows, old.astype(dtype))


class AlteredCopy:
    """A copy of a column that holds only the differences from it. Where those are small, it takes little room."""

    def __init__(self, original: "Column") -> None:
        self.dtype: np.dtype[Any] = original.dtype
        self._original, self._changes = original, new_column(len(original), original.dtype)

    def __len__(self) -> int:
        return len(self._original)

    def __getitem__(self, at: slice | Array | _Rows) -> Array:
        rows = _Rows.of(at, len(self))
        return np.asarray(_read(self._original, rows) + _read(self._changes, rows))

    def __setitem__(self, at: slice | Array, values: Array) -> None:
        self._changes[at] = values - self._original[at]


Column: TypeAlias = Array | DiskColumn | AlteredCopy


class _File:
    def __init__(self, length: int, dtype: np.dtype[np.integer]) -> None:
        self._length, self.dtype = length, dtype
        try:
            with tempfile.TemporaryFile() as file:
                # Writing to a mapping of a full disk would kill the process, so the room is taken first.
                os.posix_fallocate(file.fileno(), 0, length * dtype.itemsize)
                self._descriptor = os.dup(file.fileno())
        except OSError as error:
            raise InputError(
                f"Cannot write temporary files for {length:,} rows in {tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with more room."
            ) from None
        weakref.finalize(self, os.close, self._descriptor)

    def read(self, rows: _Rows) -> Array:
        values = np.empty(rows.count, self.dtype)
        if rows.long_runs:
            self._copy(os.preadv, rows.long_runs, values)
        else:
            for base, inside, part in rows.by_window:
                values[part] = self._map(base).take(inside)
        return values

    def write(self, rows: _Rows, values: Array) -> None:
        if rows.long_runs:
            self._copy(os.pwritev, rows.long_runs, values)
        else:
            for base, inside, part in rows.by_window:
                self._map(base)[inside] = values[part]

    def _copy(self, move: _Move, runs: list[_Run], values: Array) -> None:
        data, width = values.view(np.uint8).data, self.dtype.itemsize
        for first, low, high in runs:
            part = data[low * width : high * width]
            if move(self._descriptor, [part], first * width) < len(part):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())

    def _map(self, base: int) -> Array:
        length, width = min(1 << _WINDOW_BITS, self._length - base), self.dtype.itemsize
        try:
            mapping = mmap.mmap(self._descriptor, length * width, offset=base * width)
        except OSError as error:
            raise MemoryError(error.strerror) from None
        return np.frombuffer(mapping, self.dtype)


def read_columns(columns: Mapping[str, Column], names: Iterable[str], at: slice | Array) -> Columns:
    """The same rows of several columns of one length."""
    rows = _Rows(at, len(next(iter(columns.values()))))
    return {name: _read(columns[name], rows) for name in names}


def _read(column: Column, rows: _Rows) -> Array:
    return column[rows.at] if isinstance(column, np.ndarray) else column[rows]


def set_columns(columns: Mapping[str, Column], at: slice | Array, values: Columns) -> None:
    rows = _Rows(at, len(next(iter(columns.values()))))
    for name in values:
        if isinstance(column := columns[name], DiskColumn):
            column[rows] = values[name]
        else:
            column[at] = values[name]


def new_column(length: int, dtype: DTypeLike, fill: int = 0) -> Column:
    """In memory if it is no longer than a batch."""
    return np.full(length, fill, dtype) if length <= BATCH else DiskColumn(length, dtype, fill)


def spans(stop: int, start: int = 0) -> Iterator[slice]:
    """These rows, a batch at a time."""
    return (slice(first, min(first + BATCH, stop)) for first in range(start, stop, BATCH))


class Order:
    """Rows in batches by their keys: no key of a batch is as large as any key of a later one.

    Rows with a key below `least` are left out. With `parts`, batches are so many times smaller than usual.
    """

    def __init__(
        self, length: int, keys: Callable[[slice], Array], least: int = _INT64.min, parts: int = 1
    ) -> None:
        random = np.random.default_rng(0)
        draws = (
            random.choice(keys(span), _KEYS_PER_BATCH * _length(span) // BATCH) for span in spans(length)
        )
        drawn = np.concatenate([np.zeros(0, int), *draws])
        step = _KEYS_PER_BATCH // parts
        bounds = np.unique(np.append(least, np.sort(drawn[drawn >= least])[step::step]))
        sizes = np.zeros(len(bounds) + 1, int)
        for span in spans(length):
            sizes += np.bincount(bounds_passed(bounds, keys(span)), minlength=len(sizes))
        sizes[0] = 0  # those that are left out
        free = np.cumsum(sizes) - sizes
        self._edges = np.unique(np.append(free, sizes.sum())).tolist()
        # For each batch, a key that is above all of its own, and above none of a later one.
        self.limits: list[int] = [*bounds[sizes[1:] > 0][1:].tolist(), _INT64.max]
        self._rows = new_column(self._edges[-1], np.int64)
        for span in spans(length):
            order, offsets = order_by_counting(bounds_passed(bounds, keys(span)), len(sizes))
            places = take_places(free, slice(1, None), np.diff(offsets[1:]))
            self._rows[places] = span.start + order[offsets[1] :]

    def __iter__(self) -> Iterator[Array]:
        """Each batch's rows, rising."""
        return (self._rows[first:last] for first, last in pairwise(self._edges))


def take_places(free: Array, groups: slice | Array, sizes: Array) -> Array:
    """So many places for each group, from its next `free` one, which moves on."""
    places = np.repeat(free[groups] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    free[groups] += sizes
    return np.asarray(places)


def _length(span: slice) -> int:
    return int(span.stop - span.start)
