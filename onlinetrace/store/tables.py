"""A trace's rows as the columns of the public Arrow tables."""

import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array, Columns
from onlinetrace.model.records import Op
from onlinetrace.model.source import SAMPLES, SPANS
from onlinetrace.store import layout, parquet, streams
from onlinetrace.store.batches import SpilledTrace
from onlinetrace.store.parquet import arrow, nullable

_Columns = dict[str, pa.Array]

# Ids that can be null. pandas would make floats of them, which lose digits and then join with nothing.
_NULLABLE_IDS = ("previous_site", "cluster", "peer", "comm", "iteration")


class RegionTables(NamedTuple):
    region: int
    trace: SpilledTrace
    kept: list[int]
    wanted: list[int] | None

    def table(self, name: str, span: slice) -> pa.Table:
        columns = VIEWS[name](self, self.trace.take(span))
        length = len(next(iter(columns.values())))
        return with_whole_ids(pa.table({"region": arrow(np.full(length, self.region, np.int32)), **columns}))


def stream_table(kind: str, region: int, records: streams.Records) -> pa.Table:
    (numbers, texts), rows = streams.COLUMNS[kind], records.rows
    columns = {"region": np.full(len(rows["rank"]), region, np.int32), "rank": rows["rank"]}
    columns |= {"thread": rows["lane"]} | {name: rows[name] for name in numbers}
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


def with_whole_ids(table: pa.Table) -> pa.Table:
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


def _pick(rows: Columns, chosen: Array, *names: str) -> _Columns:
    return {name: nullable(name, rows[name][chosen]) for name in names}


def _events(source: RegionTables, rows: Columns) -> _Columns:
    calls = ~rows["extra"]
    return {
        **_pick(rows, calls, "rank", "thread", "start", "end"),
        "call": parquet.named(rows["call"][calls], source.trace.calls).cast(pa.string()),
        **_pick(rows, calls, "site", "peer", "tag", "bytes", "comm", "count", "between", "iteration"),
        "op": parquet.op_names(rows["op"][calls]).cast(pa.string()),
    }


def _bursts(source: RegionTables, rows: Columns) -> _Columns:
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


def _messages(source: RegionTables, rows: Columns) -> _Columns:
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


VIEWS = {"events": _events, "bursts": _bursts, "messages": _messages}
