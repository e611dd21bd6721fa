"""Columns that are too long for memory. They lie in temporary files, and are used a batch at a time."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from onlinetrace.arrays import Array, run_starts
from onlinetrace.errors import InputError

# Rows in one batch: enough for whole-array speed, and some tens of megabytes.
BATCH = 200_000
# A file is mapped 2 ** this many rows at a time, since mapped pages count as the process's memory.
_WINDOW_BITS = 22
# Keys drawn for each batch to find where batches end. Their sizes then vary by about a sixth.
_KEYS_PER_BATCH = 32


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

    def __getitem__(self, rows: slice | Array) -> Array:
        values = np.zeros(len(range(self._length)[rows] if isinstance(rows, slice) else rows), self.dtype)
        if self._file:
            for window, inside, part in self._file.windows(rows):
                values[part] = window[inside]
        return values + self._fill if self._fill else values

    def __setitem__(self, rows: slice | Array, values: Array) -> None:
        # A new file reads as zeros, so it holds the differences from `fill`.
        values = values - self._fill if self._fill else values
        if largest := max(int(values.max(initial=0)), -int(values.min(initial=0))):
            self._widen(np.min_scalar_type(-largest - 1))
        if self._file:
            for window, inside, part in self._file.windows(rows):
                window[inside] = values[part]

    def _widen(self, dtype: np.dtype[np.integer]) -> None:
        if self._file and self._file.dtype.itemsize >= dtype.itemsize:
            return
        narrow, self._file = self._file, _File(self._length, dtype)
        if narrow:
            both = zip(narrow.windows(slice(None)), self._file.windows(slice(None)), strict=True)
            for (old, _, _), (new, _, _) in both:
                new[:] = old


Column: TypeAlias = Array | DiskColumn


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

    def windows(self, rows: slice | Array) -> Iterator[tuple[Array, slice | Array, slice | Array]]:
        """Each window that holds some of the rows, their places in it, and their places among `rows`."""
        size = 1 << _WINDOW_BITS
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self._length)
            for base in range(start - start % size, stop, size):
                first, last = max(start, base), min(stop, base + size)
                yield self._map(base), slice(first - base, last - base), slice(first - start, last - start)
        elif len(rows):
            base = int(rows.min()) // size * size
            if rows.max() < base + size:
                yield self._map(base), rows - base, slice(None)
                return
            numbers = (rows >> _WINDOW_BITS).astype(np.uint16)
            order = np.argsort(numbers, kind="stable")
            for part in np.split(order, np.flatnonzero(run_starts(numbers[order]))[1:]):
                base = int(numbers[part[0]]) * size
                yield self._map(base), rows[part] - base, part

    def _map(self, base: int) -> Array:
        length, width = min(1 << _WINDOW_BITS, self._length - base), self.dtype.itemsize
        try:
            mapping = mmap.mmap(self._descriptor, length * width, offset=base * width)
        except OSError as error:
            raise MemoryError(error.strerror) from None
        return np.frombuffer(mapping, self.dtype)


def new_column(length: int, dtype: DTypeLike, fill: int = 0) -> Column:
    """In memory if it is no longer than a batch."""
    return np.full(length, fill, dtype) if length <= BATCH else DiskColumn(length, dtype, fill)


def spans(stop: int, start: int = 0) -> Iterator[slice]:
    """These rows, a batch at a time."""
    return (slice(first, min(first + BATCH, stop)) for first in range(start, stop, BATCH))


def computed(length: int, dtype: DTypeLike, values: Callable[[slice], Array]) -> Column:
    """A column whose batches a function gives, which is called in their order."""
    column = new_column(length, dtype)
    for span in spans(length):
        column[span] = values(span)
    return column


class Order:
    """Rows in batches by their keys: no key of a batch is as large as any key of a later one."""

    def __init__(self, length: int, keys: Callable[[slice], Array]) -> None:
        random = np.random.default_rng(0)
        drawn = [
            random.choice(keys(span), _KEYS_PER_BATCH * _length(span) // BATCH) for span in spans(length)
        ]
        bounds = np.unique(
            np.sort(np.concatenate([np.zeros(0, int), *drawn]))[_KEYS_PER_BATCH::_KEYS_PER_BATCH]
        )
        sizes = np.zeros(len(bounds) + 1, int)
        for span in spans(length):
            sizes += np.bincount(np.searchsorted(bounds, keys(span), "right"), minlength=len(sizes))
        free = np.cumsum(sizes) - sizes
        self._edges = np.unique(np.append(free, length)).tolist()
        self._rows = new_column(length, np.int64)
        for span in spans(length):
            batch = np.searchsorted(bounds, keys(span), "right")
            order = np.argsort(batch, kind="stable")
            self._rows[take_places(free, batch[order])] = span.start + order

    def __iter__(self) -> Iterator[Array]:
        """Each batch's rows, rising."""
        return (self._rows[first:last] for first, last in pairwise(self._edges))


def take_places(free: Array, groups: Array) -> Array:
    """A place for each row, from its group's next `free` one, which moves on. A group's rows are together."""
    starts = np.flatnonzero(run_starts(groups))
    sizes = np.diff(starts, append=len(groups))
    places = np.repeat(free[groups[starts]] - starts, sizes) + np.arange(len(groups))
    free[groups[starts]] += sizes
    return np.asarray(places)


def _length(span: slice) -> int:
    return int(span.stop - span.start)
