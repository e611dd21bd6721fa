"""The public view of a run: its report, and its trace as Arrow tables."""

import json
import os
from collections.abc import Iterable, Iterator
from operator import add

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import ratio
from onlinetrace.errors import InputError
from onlinetrace.model.detail import Edge
from onlinetrace.model.regions import Region
from onlinetrace.ranges import parse_ranks
from onlinetrace.store import format1, streams
from onlinetrace.store.batches import open_files, open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.memory import free_memory
from onlinetrace.store.spill import spans
from onlinetrace.store.tables import VIEWS, RegionTables, stream_table, with_whole_ids

Ranks = int | str | Iterable[int] | None

# The tables whose size is bounded however long the job ran.
_SMALL = ("sites", "snapshots", "stacks", "totals")
_SNAPSHOTS = pa.schema(
    [(name, pa.int64()) for name in ("window", "start", "end", "cluster", "count", "time")]
    + [("share", pa.float64())]
)
_STACKS = pa.schema(
    [("stack", pa.list_(pa.string()))]
    + [(name, pa.string()) for name in ("function", "module", "thread", "state")]
    + [(name, pa.int64()) for name in ("stage", "cluster", "samples", "time")]
)
_TOTALS = pa.schema(
    [("previous_site", pa.int64()), ("site", pa.int64()), ("call", pa.string())]
    + [(name, pa.int64()) for name in ("count", "burst_time", "call_time", "bytes")]
)


class Run:
    """A run folder or its archive. `region` is a region's id; `ranks` is a rank, several, or text such as "0-3,7"."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = RunFolder(path)
        self.report = format1.plain(self._folder.report)

    def __repr__(self) -> str:
        return f"<onlinetrace.Run {str(self._folder.path)!r}, {self._folder.report.state}>"

    def sites(self) -> pa.Table:
        """The name of each call site. `key` is its id as the report writes it."""
        # Arrow takes only Unicode, which a file's name need not be.
        text = json.dumps(format1.plain(self._folder.sites), ensure_ascii=False)
        sites = json.loads(text.encode(errors="replace"))
        return pa.Table.from_pylist(
            [{"site": int(key), "call": names["call"], **names, "key": key} for key, names in sites.items()]
        )

    def totals(self) -> pa.Table:
        """The exact sums of the whole run, over all ranks, for each pair of consecutive sites."""
        detail, sites = self._folder.detail, self._folder.sites
        sums: dict[tuple[int | None, int | None, str | None], list[int]] = {}
        for edge in filter(None, [*detail.edges, *detail.open_edges, detail.other_edges]):
            place = (*edge.pair, sites[edge.site].call) if isinstance(edge, Edge) else (None, None, None)
            figures = edge.count, round(edge.burst_time * 1e9), round(edge.call_time * 1e9), edge.bytes
            sums[place] = list(map(add, figures, sums.get(place, (0, 0, 0, 0))))
        return with_whole_ids(_from_rows(((*place, *figures) for place, figures in sums.items()), _TOTALS))

    def snapshots(self) -> pa.Table:
        """The clusters, window by window."""
        rows = (
            (
                index,
                round(window.start * 1e9),
                round(window.end * 1e9),
                cluster.id,
                cluster.count,
                round(cluster.time * 1e9),
                ratio(cluster.time, window.compute),
            )
            for index, window in enumerate(self._folder.detail.windows)
            for cluster in window.clusters
        )
        return _from_rows(rows, _SNAPSHOTS)

    def stacks(self) -> pa.Table:
        """The CPU time of the whole run, by stack. A `stack` has the outermost function first."""
        if not (samples := self._folder.detail.samples):
            return _STACKS.empty_table()
        names = [
            (_unicode(function.name), function.module and _unicode(function.module))
            for function in samples.functions
        ]
        rows = (
            (
                [names[function][0] for function in samples.path(stack)],
                *names[samples.nodes[stack.node].function],
                *(stack.thread, stack.state, stack.stage, samples.cluster_of(stack)),
                *(stack.samples, round(stack.time * 1e9)),
            )
            for stack in samples.stacks
        )
        return _from_rows(rows, _STACKS)

    def events(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each MPI call, or run of failed polls."""
        return self._whole("events", region, ranks)

    def bursts(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each stretch of computation between two calls."""
        return self._whole("bursts", region, ranks)

    def messages(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each point-to-point message that one of the ranks sent or received."""
        return self._whole("messages", region, ranks)

    def samples(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each sample that fell in a burst."""
        return self._whole("samples", region, ranks)

    def marks(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each mark that ended in a region."""
        return self._whole("marks", region, ranks)

    def io(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each access to a file."""
        return self._whole("io", region, ranks)

    def spans(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each kernel, copy or runtime call, and each thread's work or wait in a parallel region."""
        return self._whole("spans", region, ranks)

    def batches(self, table: str, region: int | None = None, ranks: Ranks = None) -> Iterator[pa.Table]:
        """The table that a method of this name gives, a part at a time, in bounded memory."""
        if table in _SMALL:
            return iter([getattr(self, table)()])
        if table not in VIEWS | streams.COLUMNS:
            raise InputError(
                f"A run has no table {table!r}. Its tables are: {', '.join([*VIEWS, *streams.COLUMNS, *_SMALL])}."
            )
        return (part for part, _ in self._parts(table, self._regions(region), _rank_list(ranks)))

    def _regions(self, region: int | None) -> list[Region]:
        return self._folder.report.regions if region is None else [self._folder.region(region)]

    def _parts(
        self, table: str, regions: list[Region], ranks: list[int] | None
    ) -> Iterator[tuple[pa.Table, float]]:
        """Each part, and about how many like it are still to come in its region."""
        for region in regions:
            if table in streams.COLUMNS:
                parts = streams.StreamFiles(self._folder, table).parts(region.id, ranks)
                yield from ((stream_table(table, region.id, part), 0) for part in parts)
                continue
            # The other end of a message is on another rank.
            paired = table == "messages"
            trace = open_region(
                self._folder,
                region.id,
                None if paired else ranks,
                counters=table == "bursts",
                partners=paired,
            )
            source = RegionTables(region.id, trace, parse_ranks(region.rank_list), ranks)
            for span in spans(len(trace)):
                yield source.table(table, span), (len(trace) - span.stop) / (span.stop - span.start)
            del trace, source

    def _whole(self, table: str, region: int | None, ranks: Ranks) -> pa.Table:
        parts, size, free = [], 0, free_memory()
        try:
            for part, more in self._parts(table, self._regions(region), _rank_list(ranks)):
                parts.append(part)
                size += part.nbytes
                # Linux would rather kill a process than refuse it memory.
                if size + more * part.nbytes > free:
                    raise MemoryError
        except MemoryError:
            parts.clear()
            raise MemoryError(
                f"{table}() does not fit in memory. Loop over batches({table!r}), or give fewer ranks or one region."
            ) from None
        return pa.concat_tables(parts or [self._empty(table)], promote_options="default")

    def _empty(self, table: str) -> pa.Table:
        if table in streams.COLUMNS:
            return stream_table(table, 0, streams.StreamFiles(self._folder, table).nothing())
        return RegionTables(0, open_files([]), [], None).table(table, slice(0))


def _unicode(text: str) -> str:
    return text.encode(errors="replace").decode()


def _from_rows(rows: Iterable[tuple[object, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def _rank_list(ranks: Ranks) -> list[int] | None:
    if isinstance(ranks, str):
        return parse_ranks(ranks)
    if isinstance(ranks, int | np.integer):
        return [int(ranks)]
    return None if ranks is None else list(ranks)
