"""Reads a region's files into NumPy columns."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from onlinetrace.arrays import Array, Columns, latest, run_starts
from onlinetrace.errors import RunFolderError
from onlinetrace.files import open_regular
from onlinetrace.model.regions import Chunk
from onlinetrace.store import layout, limits, parquet
from onlinetrace.store.folder import RunFolder
from onlinetrace.structure.messages import partners

THREAD_BITS = 20
DERIVED_FROM = ("start", "duration", "since", "extra", "site", "link", "iteration")
_OPS = {name: op for op, name in parquet.OP_NAMES.items()}
# The most rows that a Parquet row group of ours has.
_ROW_GROUP = 1 << 20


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
    return read_files(region_files(folder, region, most_bytes, chunks), ranks)


def read_files(paths: Iterable[Path], ranks: Iterable[int] | None = None) -> RegionTrace:
    """Some files of one region, in order of their chunks."""
    reader = FileReader(ranks, _ROW_GROUP)
    nothing = {name: np.zeros(0, kind) for name, kind in (parquet.TYPES | {"call": int, "op": int}).items()}
    rows = _join(list(reader.parts(paths)) or [nothing])
    numbered = rows["iteration"][rows["iteration"] >= 0]
    first = latest(run_starts(rows["rank"], rows["thread"]))
    rows |= derive(rows, np.arange(len(first)), first, int(numbered.min()) if len(numbered) else 0)
    del rows["duration"], rows["since"], rows["link"]
    rows["partner"] = partners(rows)
    return RegionTrace(rows, list(reader.calls), counter_names(rows), reader.communicators)


def chunks_of(folder: RunFolder, region: int) -> list[Chunk]:
    """A region that the run lacks is the user's mistake, which the folder explains."""
    return folder.manifest.chunks[folder.region(region).id]


def region_files(folder: RunFolder, region: int, most_bytes: int | None, chunks: slice) -> list[Path]:
    files: list[Path] = []
    total = 0
    for chunk in chunks_of(folder, region)[chunks]:
        total += chunk.bytes
        if files and most_bytes is not None and total > most_bytes:
            break
        files += listed_files(folder, region, chunk)
    return files


def listed_files(folder: RunFolder, region: int, chunk: Chunk, stream: str = "") -> list[Path]:
    """Those of a chunk's calls, or of another stream."""
    files = layout.chunk_files(folder.files, region, chunk.index, stream)
    if len(files) < (chunk.streams.get(stream, 0) if stream else chunk.files):
        raise RunFolderError(
            f"{layout.region_folder(folder.path, region)} lacks files that the manifest lists. If the job "
            "is running, it has just replaced the region: try again. Otherwise copy the whole run folder."
        )
    return files


@contextmanager
def reading(path: Path, dictionaries: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    """A file of a trace, which is blamed for what goes wrong meanwhile."""
    try:
        with (
            open_regular(path) as source,  # Arrow opens only names that are UTF-8
            pq.ParquetFile(source, read_dictionary=dictionaries, page_checksum_verification=True) as file,
        ):
            groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
            rows = sum(group.num_rows for group in groups)
            size = sum(group.total_byte_size for group in groups)
            if excess := limits.parquet_excess(rows, size, os.fstat(source.fileno()).st_size):
                raise RunFolderError(f"{path} is refused: {excess}. Ask for the run as it was written.")
            yield file
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (OSError, pa.ArrowException, KeyError, TypeError, ValueError) as error:
        raise RunFolderError(f"{path} is damaged ({error}). Copy the run folder again.") from None


class FileReader:
    """Reads some ranks' rows, at most `size` at a time, and gathers the calls and communicators it meets."""

    def __init__(self, ranks: Iterable[int] | None, size: int) -> None:
        self._ranks = None if ranks is None else np.fromiter(ranks, np.int64)
        self._size = size
        self.calls: dict[str, int] = {}
        self.communicators: dict[int, Communicator] = {}

    def parts(self, paths: Iterable[Path], names: list[str] | None = None) -> Iterator[Columns]:
        for path in paths:
            yield from self._read(path, names)

    def _read(self, path: Path, names: list[str] | None) -> Iterator[Columns]:
        with reading(path, ["call", "op"]) as file:
            about = json.loads(file.metadata.metadata[parquet.METADATA_KEY])
            for key, members in about["communicators"].items():
                communicator = self.communicators.setdefault(int(key), Communicator(members["size"], {}))
                communicator.places.update(zip(members["ranks"], members["places"], strict=True))
            for batch in file.iter_batches(self._size, columns=names, use_threads=False):
                part = {name: self._column(name, batch[name]) for name in batch.schema.names}
                keep = slice(None) if self._ranks is None else np.isin(part["rank"], self._ranks)
                yield {name: column[keep] for name, column in part.items()}

    def _column(self, name: str, column: pa.Array) -> Array:
        if name == "call":
            index = [self.calls.setdefault(call, len(self.calls)) for call in column.dictionary.to_pylist()]
            return np.asarray(np.array(index, np.int16)[filled(column.indices, 0)])
        if name == "op":
            ops = [_OPS[op] for op in column.dictionary.to_pylist()]
            return np.asarray(np.array(ops, np.uint8)[filled(column.indices, 0)])
        return filled(column, parquet.NULLS.get(name, -1))


def filled(column: pa.Array, null: int) -> Array:
    """The column with `null` for nulls, read from its buffers because `to_numpy` would import pandas."""
    start, stop = column.offset, column.offset + len(column)

    def bits(buffer: pa.Buffer) -> Array:
        unpacked = np.unpackbits(np.frombuffer(buffer, np.uint8), count=stop, bitorder="little")
        return unpacked[start:].view(bool)

    valid, data = column.buffers()
    if column.type == pa.bool_():
        return bits(data)
    values = np.frombuffer(data, f"i{column.type.byte_width}", stop)[start:]
    return np.where(bits(valid), values, null) if column.null_count else values


def thread_keys(rows: Columns) -> Array:
    return np.asarray((rows["rank"].astype(np.int64) << THREAD_BITS) + rows["thread"])


def counter_names(columns: Iterable[str]) -> list[str]:
    prefix = layout.COUNTER_PREFIX
    return [name.removeprefix(prefix) for name in columns if name.startswith(prefix)]


def _join(parts: list[Columns]) -> Columns:
    """Files come in order of time, so a stable sort by place puts every thread's rows in order."""
    sizes = [len(part["rank"]) for part in parts]
    order = np.argsort(np.concatenate([thread_keys(part) for part in parts]), kind="stable")
    rows = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = [
            part.pop(name) if name in part else np.full(n, -1) for part, n in zip(parts, sizes, strict=True)
        ]
        rows[name] = np.concatenate(pieces)[order]
    return rows


def derive(rows: Columns, index: Array, first: Array, first_iteration: int) -> Columns:
    """The columns that files do not store. `index` numbers consecutive rows, and `first` their threads' first rows."""
    end = rows["start"] + rows["duration"]
    before = np.minimum(np.where(index == first, rows["since"], np.roll(end, 1)), rows["start"])
    link, iteration = rows["link"], rows["iteration"]
    return {
        "end": end,
        "burst_start": np.where(rows["extra"], rows["start"], before),
        "previous_site": np.where(index == first, -1, np.roll(rows["site"], 1)),
        "request": np.where((link > 0) & (index - link >= first), index - link, -1),
        "iteration": np.where(iteration >= 0, iteration - first_iteration, iteration),
    }
