"""Reads a region of any size in bounded memory. What does not fit in one batch goes to temporary files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.store import layout, parquet, spill
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.spill import Column, Order, computed, new_column, spans
from onlinetrace.store.trace import (
    DERIVED_FROM,
    THREAD_BITS,
    Communicator,
    FileReader,
    counter_names,
    derive,
    read_files,
    region_files,
    thread_keys,
)
from onlinetrace.structure.messages import END_COLUMNS, message_keys, partners

Thread = tuple[int, int, slice]  # its rank, its number and its rows


@dataclass
class SpilledTrace:
    """A `RegionTrace`, with the same rows and columns, whose columns may lie on disk.

    Read them only some rows at a time, as in `rows["end"][partners]`: by a slice, or by an array of rows
    that are not negative.
    """

    rows: dict[str, Column]
    calls: list[str]
    counters: list[str]
    communicators: dict[int, Communicator]
    threads: list[Thread]

    def __len__(self) -> int:
        return len(self.rows["rank"])

    def take(self, at: slice | Array, names: Iterable[str] | None = None) -> Columns:
        """Some rows. `row` has their numbers in the region, to which `request` and `partner` refer."""
        numbers = np.arange(*at.indices(len(self))) if isinstance(at, slice) else at
        return {"row": numbers} | {name: self.rows[name][at] for name in names or self.rows}

    def batches(self, names: Iterable[str] | None = None) -> Iterator[Columns]:
        """All rows, as `take` gives them: every call of a batch starts before every call of the next.

        Within a batch they are ordered by rank, thread and time. A call is never parted from its extra rows.
        """
        return (self.take(at, names) for at in self._by_time)

    def grouped(self, names: Sequence[str], keys: Callable[[Columns], Array]) -> Iterator[Columns]:
        """The rows whose key is not negative, in batches that part no rows of one key."""

        def spread(span: slice) -> Array:
            """The other rows get a negative key each, so that they make no one large batch."""
            rows = self.take(span, names)
            row_keys = keys(rows)
            return np.where(row_keys >= 0, row_keys, -1 - rows["row"])

        column = computed(len(self), np.int64, spread)
        for at in Order(len(self), column.__getitem__):
            yield self.take(at[column[at] >= 0], names)

    def whole_calls(self, start: int, stop: int) -> Iterator[slice]:
        """These rows a batch at a time, in their own order, without parting a call from its extra rows."""
        for span in spans(stop, start + spill.BATCH):
            if len(calls := np.flatnonzero(~self.rows["extra"][span])):
                yield slice(start, start := span.start + int(calls[0]))
        yield slice(start, stop)

    def thread_index(self, at: Array) -> Array:
        """The place in `threads` of each of these rows."""
        return np.searchsorted(self.thread_starts, at, "right") - 1

    @cached_property
    def thread_starts(self) -> Array:
        return np.array([span.start for _, _, span in self.threads])

    def distinct(self, name: str, start: int = 0, stop: int | None = None) -> Array:
        """The values of a column that has few, rising."""
        values = [np.unique(self.rows[name][span]) for span in spans(stop or len(self), start)]
        return np.unique(np.concatenate(values))

    def selected(self, chosen: Callable[[slice], Array]) -> "SpilledTrace":
        """Only the rows on which `chosen` is true. A link to any other row becomes -1."""
        moved, count = new_column(len(self), np.int64, -1), 0
        sizes = np.zeros(len(self.threads), int)
        for span in spans(len(self)):
            at = span.start + np.flatnonzero(chosen(span))
            moved[at] = np.arange(count, count := count + len(at))
            sizes += np.bincount(self.thread_index(at), minlength=len(sizes))
        rows = {name: new_column(count, column.dtype, _null(name)) for name, column in self.rows.items()}
        for span in spans(len(self)):
            places = moved[span]
            part = self.take(span.start + np.flatnonzero(places >= 0))
            for link in (part["request"], part["partner"]):
                link[link >= 0] = moved[link[link >= 0]]
            for name, column in rows.items():
                column[places[places >= 0]] = part[name]
        threads = zip((thread[:2] for thread in self.threads), sizes.tolist(), strict=True)
        return replace(self, rows=rows, threads=_lined_up(threads))

    @cached_property
    def _by_time(self) -> Order:
        return Order(len(self), self.rows["start"].__getitem__)


def open_region(
    folder: RunFolder,
    region: int,
    ranks: Iterable[int] | None = None,
    most_bytes: int | None = None,
    chunks: slice = slice(None),
) -> SpilledTrace:
    """As `read_region`. The temporary files go when the result is dropped."""
    return open_files(region_files(folder, region, most_bytes, chunks), ranks)


def open_files(paths: list[Path], ranks: Iterable[int] | None = None) -> SpilledTrace:
    wanted = None if ranks is None else list(ranks)
    threads = _threads(paths, wanted)
    if not threads or threads[-1][2].stop <= spill.BATCH:
        whole = read_files(paths, wanted)
        return SpilledTrace(dict(whole.rows), whole.calls, whole.counters, whole.communicators, threads)
    reader = FileReader(wanted, spill.BATCH)
    rows = _load(reader, paths, threads)
    trace = SpilledTrace(rows, list(reader.calls), counter_names(rows), reader.communicators, threads)
    _derive(trace)
    _pair(trace)
    return trace


def _threads(paths: list[Path], ranks: list[int] | None) -> list[Thread]:
    sizes: Counter[int] = Counter()
    for part in FileReader(ranks, spill.BATCH).parts(paths, ["rank", "thread"]):
        keys, counts = np.unique(thread_keys(part), return_counts=True)
        sizes.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
    return _lined_up((divmod(key, 1 << THREAD_BITS), size) for key, size in sorted(sizes.items()))


def _lined_up(sizes: Iterable[tuple[tuple[int, int], int]]) -> list[Thread]:
    """The threads that have rows, each after the one before."""
    threads, first = [], 0
    for (rank, thread), size in sizes:
        if size:
            threads.append((rank, thread, slice(first, first := first + size)))
    return threads


def _load(reader: FileReader, paths: list[Path], threads: list[Thread]) -> dict[str, Column]:
    """Files come in order of time, so each part's rows go after those that their thread has."""
    keys = np.array([rank << THREAD_BITS | thread for rank, thread, _ in threads])
    free = np.array([span.start for _, _, span in threads])
    rows: dict[str, Column] = {}
    for part in reader.parts(paths):
        places = spill.take_places(free, np.searchsorted(keys, thread_keys(part)))
        for name, values in part.items():
            if name not in rows:
                rows[name] = new_column(threads[-1][2].stop, values.dtype, _null(name))
            rows[name][places] = values
    return rows


def _derive(trace: SpilledTrace) -> None:
    rows = trace.rows
    iterations = (rows["iteration"][span] for span in spans(len(trace)))
    least = min((int(batch[batch >= 0].min()) for batch in iterations if batch.max() >= 0), default=0)
    derived: dict[str, Column] = {}
    for span in spans(len(trace)):
        # A row is derived from the one before it too.
        before = min(span.start, 1)
        part = trace.take(slice(span.start - before, span.stop), DERIVED_FROM)
        first = trace.thread_starts[trace.thread_index(part["row"])]
        for name, values in derive(part, part["row"], first, least).items():
            if name not in derived:
                derived[name] = new_column(len(trace), values.dtype, _null(name))
            derived[name][span] = values[before:]
    for name in ("duration", "since", "link"):
        del rows[name]
    rows.update(derived)


def _pair(trace: SpilledTrace) -> None:
    partner = new_column(len(trace), np.int64, -1)
    for ends in trace.grouped(END_COLUMNS, message_keys):
        other = partners(ends)
        partner[ends["row"][other >= 0]] = ends["row"][other[other >= 0]]
    trace.rows["partner"] = partner


def _null(name: str) -> int:
    """What a column has where a file lacks it. One that has nothing else takes no room."""
    if name in ("request", "partner") or name.startswith(layout.COUNTER_PREFIX):
        return -1
    return parquet.NULLS.get(name, 0)
