"""The Parquet schema of a chunk, and the encodings that keep it small."""

import json
from collections.abc import Mapping
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.model.records import Op
from onlinetrace.store.format1 import FORMAT
from onlinetrace.store.layout import COUNTER_PREFIX

METADATA_KEY = b"onlinetrace"
OP_NAMES = {int(op): op.name.lower() for op in Op}

TYPES = {
    "rank": np.int32,
    "thread": np.int32,
    "start": np.int64,
    "duration": np.int64,
    "since": np.int64,
    "site": np.int64,
    "extra": np.bool_,
    "peer": np.int32,
    "tag": np.int32,
    "comm": np.int64,
    "bytes": np.int64,
    "ordinal": np.int64,
    "link": np.int32,
    "count": np.int64,
    "between": np.int64,
    "iteration": np.int32,
    "cluster": np.int32,
    "off_cpu": np.int64,
    "slept": np.bool_,
}
# The value that stands for null in NumPy columns. Counters use -1.
NULLS = {
    "peer": -1,
    "tag": -1,
    "comm": 0,
    "ordinal": -1,
    "link": 0,
    "iteration": -1,
    "cluster": 0,
    "off_cpu": -1,
}
_DICTIONARY = ["call", "site", "op", "comm"]


class StoredCommunicator(TypedDict):
    """In a file's metadata, under its id as text."""

    size: int
    ranks: list[int]  # the members that are in this file
    places: list[int]  # the rank of each within the communicator


def arrow(values: Array, missing: Array | None = None) -> pa.Array:
    """The values as an Arrow array. `pa.array` would import pandas, which costs a second and 50 MB."""
    kind = pa.from_numpy_dtype(values.dtype)
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    valid = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(kind, len(values), [valid, pa.py_buffer(data)])


def named(index: Array, names: list[str], missing: Array | None = None) -> pa.Array:
    """Indices into a list of names, as a dictionary array."""
    encoded = [name.encode(errors="replace") for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    text = pa.Array.from_buffers(
        pa.string(), len(names), [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    )
    return pa.DictionaryArray.from_arrays(arrow(index.astype(np.int32), missing), text)


def op_names(ops: Array) -> pa.Array:
    used, index = np.unique(ops, return_inverse=True)
    return named(index, [OP_NAMES[op] for op in used])


def nullable(name: str, values: Array) -> pa.Array:
    null = -1 if name.startswith(COUNTER_PREFIX) else NULLS.get(name)
    return arrow(values, None if null is None else values == null)


def encode(rows: Columns, calls: dict[int, str], communicators: Mapping[str, StoredCommunicator]) -> bytes:
    """One file. `rows` has the columns of TYPES, `op` and any counters; `calls` names the sites."""
    columns = {name: nullable(name, rows[name].astype(kind, copy=False)) for name, kind in TYPES.items()}
    columns["since"] = arrow(rows["since"], ~run_starts(rows["rank"], rows["thread"]))
    sites, site_index = np.unique(rows["site"], return_inverse=True)
    names, name_index = np.unique([calls[site] for site in sites], return_inverse=True)
    columns["call"] = named(name_index[site_index], names.tolist())
    columns["op"] = op_names(rows["op"])
    columns |= {name: nullable(name, rows[name]) for name in rows if name.startswith(COUNTER_PREFIX)}

    encodings = {
        name: "BYTE_STREAM_SPLIT" for name in columns if name not in [*_DICTIONARY, "extra", "slept"]
    }
    encodings |= dict.fromkeys(("start", "rank", "thread", "iteration"), "DELTA_BINARY_PACKED")
    about = json.dumps({"format": FORMAT, "communicators": communicators}, separators=(",", ":"))
    return _file(pa.table(columns), _DICTIONARY, encodings, about)


def encode_stream(rows: Columns, texts: Mapping[int, str]) -> bytes:
    """One file of a stream other than calls. A column of `uint64` has keys of `texts`."""
    columns, named_columns = {}, [name for name, column in rows.items() if column.dtype == np.uint64]
    for name, column in rows.items():
        if name in named_columns:
            keys, index = np.unique(column, return_inverse=True)
            columns[name] = named(index, [texts.get(key, "") for key in keys.tolist()])
        else:
            columns[name] = arrow(column)
    encodings = {name: "DELTA_BINARY_PACKED" for name in columns if rows[name].dtype.kind == "i"}
    return _file(pa.table(columns), named_columns, encodings)


def _file(table: pa.Table, dictionaries: list[str], encodings: dict[str, str], about: str = "") -> bytes:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        use_dictionary=dictionaries,
        column_encoding=encodings,
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        if about:
            writer.add_key_value_metadata({METADATA_KEY: about})
    return bytes(sink.getvalue())
