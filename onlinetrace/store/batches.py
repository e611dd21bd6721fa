"""Reads a region of any size in bounded memory. What does not fit in one batch goes to temporary files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, Columns, bounds_passed, groups, run_starts
from onlinetrace.store import layout, parquet, spill
from onlinetrace.store.ahead import ahead
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.spill import Column, Order, new_column, spans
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
from onlinetrace.structure import messages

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
        return {"row": numbers} | spill.read_columns(self.rows, names or self.rows, at)

    def batches(self, names: Iterable[str] | None = None) -> Iterator[Columns]:
        """All rows, as `take` gives them: every call of a batch starts before every call of the next.

        Within a batch they are ordered by rank, thread and time. A call is never parted from its extra rows.
        """
        return (self.take(at, names) for at in self.by_time)

    def grouped(self, names: Sequence[str], keys: Callable[[Columns], Array]) -> Iterator[Columns]:
        """The rows whose key is not negative, in batches that part no rows of one key."""
        column = new_column(len(self), np.int64, -1)
        for span in spans(len(self)):
            column[span] = keys(self.take(span, names))
        return (self.take(at, names) for at in Order(len(self), column.__getitem__, least=0))

    def whole_calls(self, parts: int = 1) -> Iterator[slice]:
        """The rows a batch at a time, in their own order, without parting a call from its extra rows.

        With `parts`, batches are so many times smaller than usual.
        """
        start, size = 0, spill.BATCH // parts
        for first in range(size, len(self), size):
            if len(calls := np.flatnonzero(~self.rows["extra"][first : first + size])):
                yield slice(start, start := first + int(calls[0]))
        yield slice(start, len(self))

    def by_thread(self, span: slice) -> Iterator[tuple[int, slice]]:
        """Each thread with some of these rows: its place in `threads`, and its rows' places among them."""
        first, last = self.thread_index(np.array([span.start, span.stop - 1])).tolist()
        for index, (_, _, rows) in enumerate(self.threads[first : last + 1], start=first):
            yield index, slice(max(rows.start - span.start, 0), min(rows.stop, span.stop) - span.start)

    def thread_index(self, at: Array) -> Array:
        """The place in `threads` of each of these rows."""
        return bounds_passed(self.thread_starts[1:], at)

    @cached_property
    def thread_starts(self) -> Array:
        return np.array([span.start for _, _, span in self.threads])

    def distinct(self, name: str) -> Array:
        """The values of a column that has few, rising."""
        batches = (self.rows[name][span] for span in spans(len(self)))
        return np.unique(np.concatenate([values[groups(values)[1]] for values in batches]))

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
            del part["row"]
            spill.set_columns(rows, places[places >= 0], part)
        threads = zip((thread[:2] for thread in self.threads), sizes.tolist(), strict=True)
        return replace(self, rows=rows, threads=_lined_up(threads))

    @cached_property
    def by_time(self) -> Order:
        return Order(len(self), self.rows["start"].__getitem__)


def open_region(
    folder: RunFolder,
    region: int,
    ranks: Iterable[int] | None = None,
    most_bytes: int | None = None,
    *,
    counters: bool = True,
    partners: bool = True,
) -> SpilledTrace:
    """As `read_region`. The temporary files go when the result is dropped.

    It is quicker if told that the columns of the `counters`, or the `partners`, may be left out.
    """
    paths = region_files(folder, region, most_bytes, slice(None))
    return open_files(paths, ranks, counters=counters, partners=partners)


def open_files(
    paths: list[Path], ranks: Iterable[int] | None = None, *, counters: bool = True, partners: bool = True
) -> SpilledTrace:
    wanted = None if ranks is None else list(ranks)
    threads = _threads(paths, wanted)
    if not threads or threads[-1][2].stop <= spill.BATCH:
        whole = read_files(paths, wanted)
        return SpilledTrace(dict(whole.rows), whole.calls, whole.counters, whole.communicators, threads)
    reader = FileReader(wanted, spill.BATCH // 2)  # two parts are held at a time
    rows = _load(reader.parts(paths, None if counters else [*parquet.TYPES, "call", "op"]), threads)
    trace = SpilledTrace(rows, list(reader.calls), counter_names(rows), reader.communicators, threads)
    _derive(trace)
    if partners:
        _pair(trace)
    return trace


def _threads(paths: list[Path], ranks: list[int] | None) -> list[Thread]:
    sizes: Counter[int] = Counter()
    for part in FileReader(ranks, spill.BATCH).parts(paths, ["rank", "thread"]):
        for key, count in zip(*(column.tolist() for column in _thread_runs(part)), strict=True):
            sizes[key] += count
    return _lined_up((divmod(key, 1 << THREAD_BITS), size) for key, size in sorted(sizes.items()))


def _thread_runs(part: Columns) -> tuple[Array, Array]:
    """The key of each thread, whose rows are together, and how many it has."""
    starts = np.flatnonzero(run_starts(part["rank"], part["thread"]))
    firsts = {name: part[name][starts] for name in ("rank", "thread")}
    return thread_keys(firsts), np.diff(starts, append=len(part["rank"]))


def _lined_up(sizes: Iterable[tuple[tuple[int, int], int]]) -> list[Thread]:
    """The threads that have rows, each after the one before."""
    threads, first = [], 0
    for (rank, thread), size in sizes:
        if size:
            threads.append((rank, thread, slice(first, first := first + size)))
    return threads


def _load(parts: Iterator[Columns], threads: list[Thread]) -> dict[str, Column]:
    """Files come in order of time, so each part's rows go after those that their thread has."""
    keys = np.array([rank << THREAD_BITS | thread for rank, thread, _ in threads])
    free = np.array([span.start for _, _, span in threads])
    rows: dict[str, Column] = {}
    for part in ahead(parts):
        present, sizes = _thread_runs(part)
        _set(rows, threads[-1][2].stop, spill.take_places(free, np.searchsorted(keys, present), sizes), part)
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
        columns = derive(part, part["row"], first, least)
        _set(derived, len(trace), span, {name: values[before:] for name, values in columns.items()})
    for name in ("duration", "since", "link"):
        del rows[name]
    rows.update(derived)


def _pair(trace: SpilledTrace) -> None:
    partner = new_column(len(trace), np.int64, -1)
    for ends in trace.grouped(messages.END_COLUMNS, messages.message_keys):
        other = messages.partners(ends)
        partner[ends["row"][other >= 0]] = ends["row"][other[other >= 0]]
    trace.rows["partner"] = partner


def _set(rows: dict[str, Column], length: int, at: slice | Array, part: Columns) -> None:
    """Adds the columns that are new."""
    for name, values in part.items():
        if name not in rows:
            rows[name] = new_column(length, values.dtype, _null(name))
    spill.set_columns(rows, at, part)


def _null(name: str) -> int:
    """What a column has where a file lacks it. One that has nothing else takes no room."""
    if name in ("request", "partner") or name.startswith(layout.COUNTER_PREFIX):
        return -1
    return parquet.NULLS.get(name, 0)
