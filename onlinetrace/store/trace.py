"""Reads a region's files into NumPy columns."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.errors import RunFolderError
from onlinetrace.store import layout, parquet
from onlinetrace.store.folder import RunFolder
from onlinetrace.structure.messages import partners


@dataclass
class Communicator:
    size: int
    places: dict[int, int]  # world rank to its rank in the communicator, for the ranks that were kept


@dataclass
class RegionTrace:
    """One region, ordered by rank, thread and time.

    `rows` has the file's columns without `duration`, `since` and `link`, and with `parquet.NULLS` for null.
    `op` is a `records.Op`, `call` indexes `calls`, and `iteration` counts from 0. It also has:

    - `end`, and `burst_start`: when the burst before the call began (`start` on an extra row);
    - `previous_site`: the site of the call before, or -1;
    - `request`: on a completion, the row where its request began, or -1;
    - `partner`: the row at the other end of its message, or -1.
    """

    rows: Columns
    calls: list[str]
    counters: list[str]
    communicators: dict[int, Communicator]


def read_region(
    folder: RunFolder,
    region: int,
    ranks: Iterable[int] | None = None,
    most_bytes: int | None = None,
    chunks: slice = slice(None),
) -> RegionTrace:
    """`most_bytes` stops before the chunk that would pass it, but the first chunk is always read."""
    folder.region(region)
    return read_files(_files(folder, region, most_bytes, chunks), ranks)


def read_files(paths: Iterable[Path], ranks: Iterable[int] | None = None) -> RegionTrace:
    """Some files of one region, in order of their chunks."""
    wanted = None if ranks is None else np.fromiter(ranks, np.int64)
    calls: dict[str, int] = {}
    communicators: dict[int, Communicator] = {}
    parts = []
    for path in paths:
        part = _read_file(path, calls, communicators)
        if wanted is not None:
            keep = np.isin(part["rank"], wanted)
            part = {name: column[keep] for name, column in part.items()}
        parts.append(part)
    nothing = {name: np.zeros(0, kind) for name, kind in (parquet.TYPES | {"call": int, "op": int}).items()}
    rows = _join(parts or [nothing])
    _derive(rows)
    prefix = parquet.COUNTER_PREFIX
    counters = [name.removeprefix(prefix) for name in rows if name.startswith(prefix)]
    return RegionTrace(rows, list(calls), counters, communicators)


def _files(folder: RunFolder, region: int, most_bytes: int | None, chunks: slice) -> list[Path]:
    files: list[Path] = []
    total = 0
    for chunk in folder.manifest["chunks"][str(region)][chunks]:
        total += chunk["bytes"]
        if files and most_bytes is not None and total > most_bytes:
            break
        found = layout.chunk_files(folder.path, region, chunk["index"])
        if len(found) < chunk["files"]:
            raise RunFolderError(
                f"{layout.region_folder(folder.path, region)} lacks files that the manifest lists. If the job "
                "is running, it has just replaced the region: try again. Otherwise copy the whole run folder."
            )
        files += found
    return files


def _read_file(path: Path, calls: dict[str, int], communicators: dict[int, Communicator]) -> Columns:
    ops = {name: op for op, name in parquet.OP_NAMES.items()}
    try:
        with pq.ParquetFile(path, read_dictionary=["call", "op"], page_checksum_verification=True) as file:
            about = json.loads(file.metadata.metadata[parquet.METADATA_KEY])
            table = file.read(use_threads=False).unify_dictionaries()
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        call, op = columns.pop("call"), columns.pop("op")
        rows = {name: _filled(column, parquet.NULLS.get(name, -1)) for name, column in columns.items()}
        call_index = [calls.setdefault(name, len(calls)) for name in call.dictionary.to_pylist()]
        rows["call"] = np.array(call_index, np.int16)[_filled(call.indices, 0)]
        rows["op"] = np.array([ops[name] for name in op.dictionary.to_pylist()], np.uint8)[
            _filled(op.indices, 0)
        ]
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"{path} is damaged ({error}). Copy the run folder again.") from None
    for key, members in about["communicators"].items():
        communicator = communicators.setdefault(int(key), Communicator(members["size"], {}))
        communicator.places.update(zip(members["ranks"], members["places"], strict=True))
    return rows


def _filled(column: Any, null: int) -> Array:
    """The column with `null` for nulls, read from its buffers because `to_numpy` would import pandas."""

    def bits(buffer: Any) -> Array:
        return np.unpackbits(np.frombuffer(buffer, np.uint8), count=len(column), bitorder="little").view(bool)

    valid, data = column.buffers()
    if column.type == pa.bool_():
        return bits(data)
    values = np.frombuffer(data, f"i{column.type.byte_width}", len(column))
    return np.where(bits(valid), values, null) if column.null_count else values


def _join(parts: list[Columns]) -> Columns:
    """Files come in order of time, so a stable sort by place puts every thread's rows in order."""
    sizes = [len(part["rank"]) for part in parts]
    place = np.concatenate([(part["rank"].astype(np.int64) << 20) + part["thread"] for part in parts])
    order = np.argsort(place, kind="stable")
    rows = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = [
            part.pop(name) if name in part else np.full(n, -1) for part, n in zip(parts, sizes, strict=True)
        ]
        rows[name] = np.concatenate(pieces)[order]
    return rows


def _derive(rows: Columns) -> None:
    index = np.arange(len(rows["rank"]))
    first = run_starts(rows["rank"], rows["thread"])
    rows["end"] = rows["start"] + rows.pop("duration")
    before = np.minimum(np.where(first, rows.pop("since"), np.roll(rows["end"], 1)), rows["start"])
    rows["burst_start"] = np.where(rows["extra"], rows["start"], before)
    rows["previous_site"] = np.where(first, -1, np.roll(rows["site"], 1))
    link = rows.pop("link")
    inside = index - link >= np.maximum.accumulate(np.where(first, index, 0))
    rows["request"] = np.where((link > 0) & inside, index - link, -1)
    rows["partner"] = partners(rows)
    numbered = rows["iteration"] >= 0
    if numbered.any():
        rows["iteration"][numbered] -= rows["iteration"][numbered].min()
