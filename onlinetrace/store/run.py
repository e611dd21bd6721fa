"""The public view of a run: its report, and its trace as Arrow tables."""

import json
import os
from collections.abc import Iterable, Iterator
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array, Columns
from onlinetrace.errors import InputError
from onlinetrace.model.records import Op
from onlinetrace.model.source import SAMPLES, SPANS
from onlinetrace.ranges import parse_ranks
from onlinetrace.store import layout, parquet, streams
from onlinetrace.store.batches import SpilledTrace, open_files, open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.memory import free_memory
from onlinetrace.store.parquet import arrow, nullable
from onlinetrace.store.spill import spans

Ranks = int | str | Iterable[int] | None
_Columns = dict[str, pa.Array]

# The tables whose size is bounded however long the job ran.
_SMALL = ("sites", "snapshots", "totals")
_SNAPSHOTS = pa.schema(
    [(name, pa.int64()) for name in ("window", "start", "end", "cluster", "count", "time")]
    + [("share", pa.float64())]
)
_TOTALS = pa.schema(
    [("previous_site", pa.int64()), ("site", pa.int64()), ("call", pa.string())]
    + [(name, pa.int64()) for name in ("count", "burst_time", "call_time", "bytes")]
)
# Ids that can be null. pandas would make floats of them, which lose digits and then join with nothing.
_NULLABLE_IDS = ("previous_site", "cluster", "peer", "comm", "iteration")


class Run:
    """A run folder or its archive. `region` is a region's id; `ranks` is a rank, several, or text such as "0-3,7"."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = RunFolder(path)
        self.report: dict[str, Any] = self._folder.report

    def __repr__(self) -> str:
        return f"<onlinetrace.Run {str(self._folder.path)!r}, {self.report['state']}>"

    def sites(self) -> pa.Table:
        """The name of each call site. `key` is its id as the report writes it."""
        sites = json.loads(json.dumps(self._folder.sites, ensure_ascii=False).encode(errors="replace"))
        return pa.Table.from_pylist(
            [{"site": int(site), **name, "key": site} for site, name in sites.items()]
        )

    def totals(self) -> pa.Table:
        """The exact sums of the whole run, over all ranks, for each pair of consecutive sites."""
        detail, sites = self._folder.detail, self._folder.sites
        sums: dict[tuple[str | None, str | None], list[int]] = {}
        for edge in [
            *detail["edges"],
            *detail.get("open_edges", ()),
            *filter(None, [detail.get("other_edges")]),
        ]:
            own = (
                edge["count"],
                round(edge["burst_time"] * 1e9),
                round(edge["call_time"] * 1e9),
                edge["bytes"],
            )
            pair = edge.get("previous"), edge.get("site")
            sums[pair] = list(map(add, own, sums.get(pair, (0, 0, 0, 0))))
        rows = (
            (previous and int(previous), site and int(site), sites.get(site or "", {}).get("call"), *own)
            for (previous, site), own in sums.items()
        )
        return _with_whole_ids(
            pa.Table.from_pylist([dict(zip(_TOTALS.names, row, strict=True)) for row in rows], _TOTALS)
        )

    def snapshots(self) -> pa.Table:
        """The clusters, window by window."""
        rows = [
            {
                "window": index,
                "start": round(window["start"] * 1e9),
                "end": round(window["end"] * 1e9),
                "cluster": cluster["id"],
                "count": cluster["count"],
                "time": round(cluster["time"] * 1e9),
                "share": cluster["time"] / window["compute"] if window["compute"] else None,
            }
            for index, window in enumerate(self._folder.detail["windows"])
            for cluster in window["clusters"]
        ]
        return pa.Table.from_pylist(rows, _SNAPSHOTS)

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
        if table not in _VIEWS | streams.COLUMNS:
            raise InputError(
                f"A run has no table {table!r}. Its tables are: {', '.join([*_VIEWS, *streams.COLUMNS, *_SMALL])}."
            )
        return (part for part, _ in self._parts(table, self._regions(region), _rank_list(ranks)))

    def _regions(self, region: int | None) -> list[Json]:
        return list(self.report["regions"]) if region is None else [self._folder.region(region)]

    def _parts(
        self, table: str, regions: list[Json], ranks: list[int] | None
    ) -> Iterator[tuple[pa.Table, float]]:
        """Each part, and about how many like it are still to come in its region."""
        for entry in regions:
            if table in streams.COLUMNS:
                parts = streams.StreamFiles(self._folder, table).parts(entry["id"], ranks)
                yield from ((_stream_table(table, entry["id"], part), 0) for part in parts)
                continue
            # The other end of a message is on another rank.
            trace = open_region(self._folder, entry["id"], None if table == "messages" else ranks)
            source = _Source(entry["id"], trace, parse_ranks(entry["rank_list"]), ranks)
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
            return _stream_table(table, 0, streams.StreamFiles(self._folder, table).nothing())
        return _Source(0, open_files([]), [], None).table(table, slice(0))


class _Source(NamedTuple):
    region: int
    trace: SpilledTrace
    kept: list[int]
    wanted: list[int] | None

    def table(self, name: str, span: slice) -> pa.Table:
        columns = _VIEWS[name](self, self.trace.take(span))
        length = len(next(iter(columns.values())))
        return _with_whole_ids(pa.table({"region": arrow(np.full(length, self.region, np.int32)), **columns}))


def _stream_table(kind: str, region: int, records: streams.Records) -> pa.Table:
    (numbers, texts), rows = streams.COLUMNS[kind], records.rows
    columns = {
        "region": np.full(len(rows["rank"]), region, np.int32),
        "rank": rows["rank"],
        "thread": rows["lane"],
    }
    columns |= {name: rows[name] for name in numbers}
    if kind == SAMPLES:
        columns["time"], _ = columns.pop("start"), columns.pop("end")
    named = {
        name: parquet.named(rows[name], records.texts, rows[name] == 0).cast(pa.string()) for name in texts
    }
    if kind == SPANS:
        columns["lane"] = columns.pop("thread")
        for name, type_ in ("device", pa.int32()), ("bytes", pa.int64()):
            named[name] = pa.array(columns.pop(name), type_, mask=rows[name] < 0)
    return pa.table({name: arrow(column) for name, column in columns.items()} | named)


def _with_whole_ids(table: pa.Table) -> pa.Table:
    """With the metadata by which `to_pandas` gives ids its own nullable integers."""
    columns = [
        {
            "name": field.name,
            "field_name": field.name,
            "pandas_type": str(field.type),
            "numpy_type": str(field.type).title(),
            "metadata": None,
        }
        for field in table.schema
        if field.name in _NULLABLE_IDS or (field.name == "site" and table["site"].null_count)
    ]
    about = {"index_columns": [], "column_indexes": [], "columns": columns}
    return table.replace_schema_metadata({"pandas": json.dumps(about)})


def _rank_list(ranks: Ranks) -> list[int] | None:
    if isinstance(ranks, str):
        return parse_ranks(ranks)
    if isinstance(ranks, int | np.integer):
        return [int(ranks)]
    return None if ranks is None else list(ranks)


def _pick(rows: Columns, chosen: Array, *names: str) -> _Columns:
    return {name: nullable(name, rows[name][chosen]) for name in names}


def _events(source: _Source, rows: Columns) -> _Columns:
    calls = ~rows["extra"]
    return {
        **_pick(rows, calls, "rank", "thread", "start", "end"),
        "call": parquet.named(rows["call"][calls], source.trace.calls).cast(pa.string()),
        **_pick(rows, calls, "site", "peer", "tag", "bytes", "comm", "count", "between", "iteration"),
        "op": parquet.op_names(rows["op"][calls]).cast(pa.string()),
    }


def _bursts(source: _Source, rows: Columns) -> _Columns:
    calls = ~rows["extra"]
    previous = rows["previous_site"][calls]
    counters = [layout.COUNTER_PREFIX + name for name in source.trace.counters]
    return {
        **_pick(rows, calls, "rank", "thread"),
        "start": arrow(rows["burst_start"][calls]),
        "end": arrow(rows["start"][calls]),
        **_pick(rows, calls, "cluster"),
        "previous_site": arrow(previous, previous < 0),
        **_pick(rows, calls, "site", "off_cpu", "iteration", *counters),
    }


def _messages(source: _Source, rows: Columns) -> _Columns:
    lone_receives = (rows["op"] == Op.RECV) & (rows["partner"] < 0)
    ends = ((rows["op"] == Op.SEND) | lone_receives) & (rows["peer"] >= 0)
    if source.wanted is not None:
        ends &= np.isin(rows["rank"], source.wanted) | np.isin(rows["peer"], source.wanted)
    here = np.flatnonzero(ends)
    sends, there = rows["op"][here] == Op.SEND, rows["partner"][here]
    paired = there >= 0
    arrival = source.trace.take(np.where(paired, there, rows["row"][here]), ("end", "bytes"))
    rank, peer, sent = rows["rank"][here], rows["peer"][here], rows["start"][here]
    # Without an ordinal or the other rank's events, we cannot tell where the other end is.
    unknown = ~paired & ((rows["ordinal"][here] < 0) | ~np.isin(peer, source.kept))
    return {
        "sender": arrow(np.where(sends, rank, peer)),
        "receiver": arrow(np.where(sends, peer, rank)),
        **_pick(rows, here, "tag", "bytes"),
        "sent": arrow(sent, ~sends),
        # What is left of the error between two hosts' clocks must not reverse a message.
        "received": arrow(np.maximum(arrival["end"], sent), sends & ~paired),
        "bytes_received": arrow(arrival["bytes"], sends & ~paired),
        "crosses_edge": arrow(~paired, unknown),
        **_pick(rows, here, "comm"),
    }


_VIEWS = {"events": _events, "bursts": _bursts, "messages": _messages}
