"""The public view of a run: its report, and its trace as Arrow tables."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array
from onlinetrace.ranges import parse_ranks
from onlinetrace.records import Op
from onlinetrace.store import parquet
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.parquet import arrow, nullable
from onlinetrace.store.trace import RegionTrace, read_files, read_region

Ranks = int | str | Iterable[int] | None
_Columns = dict[str, pa.Array]

_SNAPSHOTS = pa.schema(
    [(name, pa.int64()) for name in ("window", "start", "end", "cluster", "count", "time")]
    + [("share", pa.float64())]
)


class Run:
    """A run folder. `region` is a region's id; `ranks` is a rank, several, or text such as "0-3,7"."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = RunFolder(path)
        self.report: dict[str, Any] = self._folder.report

    def __repr__(self) -> str:
        return f"<onlinetrace.Run {str(self._folder.path)!r}, {self.report['state']}>"

    def sites(self) -> pa.Table:
        """The name of each call site."""
        return pa.Table.from_pylist(
            [{"site": int(site), **name} for site, name in self._folder.sites.items()]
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
        return self._collect(region, _rank_list(ranks), lambda trace, _: _events(trace))

    def bursts(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each stretch of computation between two calls."""
        return self._collect(region, _rank_list(ranks), lambda trace, _: _bursts(trace))

    def messages(self, region: int | None = None, ranks: Ranks = None) -> pa.Table:
        """One row for each point-to-point message that one of the ranks sent or received."""
        wanted = _rank_list(ranks)
        return self._collect(region, None, lambda trace, kept: _messages(trace, kept, wanted))

    def _collect(
        self, region: int | None, ranks: list[int] | None, view: Callable[[RegionTrace, list[int]], _Columns]
    ) -> pa.Table:
        def table(id: int, trace: RegionTrace, kept: list[int]) -> pa.Table:
            columns = view(trace, kept)
            length = len(next(iter(columns.values())))
            return pa.table({"region": arrow(np.full(length, id, np.int32)), **columns})

        entries = self.report["regions"] if region is None else [self._folder.region(region)]
        tables = [
            table(entry["id"], read_region(self._folder, entry["id"], ranks), parse_ranks(entry["rank_list"]))
            for entry in entries
        ]
        return pa.concat_tables(tables or [table(0, read_files([]), [])], promote_options="default")


def _rank_list(ranks: Ranks) -> list[int] | None:
    if isinstance(ranks, str):
        return parse_ranks(ranks)
    if isinstance(ranks, int | np.integer):
        return [int(ranks)]
    return None if ranks is None else list(ranks)


def _pick(trace: RegionTrace, chosen: Array, *names: str) -> _Columns:
    return {name: nullable(name, trace.rows[name][chosen]) for name in names}


def _events(trace: RegionTrace) -> _Columns:
    calls = ~trace.rows["extra"]
    return {
        **_pick(trace, calls, "rank", "thread", "start", "end"),
        "call": parquet.named(trace.rows["call"][calls], trace.calls).cast(pa.string()),
        **_pick(trace, calls, "site", "peer", "tag", "bytes", "comm", "count", "between", "iteration"),
        "op": parquet.op_names(trace.rows["op"][calls]).cast(pa.string()),
    }


def _bursts(trace: RegionTrace) -> _Columns:
    rows = trace.rows
    calls = ~rows["extra"]
    previous = rows["previous_site"][calls]
    counters = [parquet.COUNTER_PREFIX + name for name in trace.counters]
    return {
        **_pick(trace, calls, "rank", "thread"),
        "start": arrow(rows["burst_start"][calls]),
        "end": arrow(rows["start"][calls]),
        **_pick(trace, calls, "cluster"),
        "previous_site": arrow(previous, previous < 0),
        **_pick(trace, calls, "site", "off_cpu", "iteration", *counters),
    }


def _messages(trace: RegionTrace, kept: list[int], ranks: list[int] | None) -> _Columns:
    rows = trace.rows
    lone_receives = (rows["op"] == Op.RECV) & (rows["partner"] < 0)
    ends = ((rows["op"] == Op.SEND) | lone_receives) & (rows["peer"] >= 0)
    if ranks is not None:
        ends &= np.isin(rows["rank"], ranks) | np.isin(rows["peer"], ranks)
    here = np.flatnonzero(ends)
    sends, there = rows["op"][here] == Op.SEND, rows["partner"][here]
    paired = there >= 0
    arrival = np.where(paired, there, here)
    rank, peer, sent = rows["rank"][here], rows["peer"][here], rows["start"][here]
    # Without an ordinal or the other rank's events, we cannot tell where the other end is.
    unknown = ~paired & ((rows["ordinal"][here] < 0) | ~np.isin(peer, kept))
    return {
        "sender": arrow(np.where(sends, rank, peer)),
        "receiver": arrow(np.where(sends, peer, rank)),
        **_pick(trace, here, "tag", "bytes"),
        "sent": arrow(sent, ~sends),
        # What is left of the error between two hosts' clocks must not reverse a message.
        "received": arrow(np.maximum(rows["end"][arrival], sent), sends & ~paired),
        "bytes_received": arrow(rows["bytes"][arrival], sends & ~paired),
        "crosses_edge": arrow(~paired, unknown),
        **_pick(trace, here, "comm"),
    }
