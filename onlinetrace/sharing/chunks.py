"""Copies a chunk's files for an archive: whole, or only some of its iterations and ranks."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from onlinetrace.arrays import Array, Columns, run_starts
from onlinetrace.model.regions import Chunk
from onlinetrace.sharing.redaction import Redaction
from onlinetrace.store import layout, parquet
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import FileReader, reading, region_files

_BATCH = 1 << 20  # rows
_TIME_STEPS = 10_000  # of a chunk without iterations: few calls fall in one


class ChunkPart(NamedTuple):
    """Of a chunk: some of its iterations or, if it has none, slices of its time; and its ranks up to one."""

    steps: int
    from_end: bool
    last_rank: int


@dataclass
class ChunkCopy:
    entry: Chunk  # for the manifest
    files: dict[str, bytes]  # by their names in a run folder
    ranks: set[int] | None = None  # None if all are there


class ChunkCopier:
    def __init__(self, folder: RunFolder, region: int, place: int, redaction: Redaction | None) -> None:
        self.entry = folder.manifest.chunks[region][place]
        self.steps = self.entry.iterations or _TIME_STEPS
        self._folder, self._region, self._place, self._redaction = folder, region, place, redaction

    def whole(self) -> ChunkCopy:
        files = {self._name(path): _content(path) for path in self._call_files()}
        for kind in self.entry.streams:
            for path in layout.chunk_files(self._folder.files, self._region, self.entry.index, kind):
                files[self._name(path)] = self._stream(path, kind) if self._redaction else _content(path)
        return ChunkCopy(replace(self.entry, bytes=sum(map(len, files.values()))), files)

    def part(self, part: ChunkPart) -> ChunkCopy | None:
        """None if that holds no call."""
        files, streams, ranks = dict[str, bytes](), Counter[str](), set[int]()
        starts, ends, counts = [], [], Counter[str]()
        for path in self._call_files():
            if _first_rank(path) > part.last_rank or not (kept := self._calls(path, part)):
                continue
            rows, files[self._name(path)] = kept
            end = rows["start"] + rows["duration"]
            starts.append(int(rows["since"].min()))
            ends.append(int(end.max()))
            counts.update(files=1, records=len(end), events=int(np.count_nonzero(~rows["extra"])))
            ranks.update(np.unique(rows["rank"]).tolist())
            for kind in self.entry.streams:
                beside = path.parent / kind / path.name
                if beside.exists() and (content := self._stream(beside, kind, rows)):
                    files[self._name(beside)] = content
                    streams[kind] += 1
        if not files:
            return None
        entry = replace(self.entry, **counts, start=min(starts), end=max(ends), streams=dict(streams))
        entry.bytes, entry.iterations = sum(map(len, files.values())), entry.iterations and part.steps
        return ChunkCopy(entry, files, ranks)

    def _call_files(self) -> list[Path]:
        return region_files(self._folder, self._region, None, slice(self._place, self._place + 1))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._folder.files))

    def _calls(self, path: Path, part: ChunkPart) -> tuple[Columns, bytes] | None:
        reader = FileReader(None, _BATCH)
        if not (batches := list(reader.parts([path]))):
            return None
        rows = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        end = rows["start"] + rows["duration"]
        rows["since"] = np.where(run_starts(rows["rank"], rows["thread"]), rows["since"], np.roll(end, 1))
        keep = self._within(rows, part) & (rows["rank"] <= part.last_rank)
        if not keep.any():
            return None
        rows = {name: column[keep] for name, column in rows.items()}
        sites, first = np.unique(rows["site"], return_index=True)
        names = np.array(list(reader.calls))[rows["call"][first]]
        communicators = {}
        for key, communicator in reader.communicators.items():
            if places := {
                rank: place for rank, place in communicator.places.items() if rank <= part.last_rank
            }:
                communicators[str(key)] = parquet.StoredCommunicator(
                    size=communicator.size, ranks=list(places), places=list(places.values())
                )
        return rows, parquet.encode(
            rows, dict(zip(sites.tolist(), names.tolist(), strict=True)), communicators
        )

    def _within(self, rows: Columns, part: ChunkPart) -> Array:
        if self.entry.iterations:
            iteration = rows["iteration"]
            low, high = iteration.min(), iteration.max()
            return np.asarray(
                iteration > high - part.steps if part.from_end else iteration < low + part.steps
            )
        start, end = self.entry.start or 0, self.entry.end or 0
        length = (end - start) * part.steps // _TIME_STEPS
        if part.from_end:
            return np.asarray(rows["start"] + rows["duration"] >= end - length)
        return np.asarray(rows["start"] <= start + length)

    def _stream(self, path: Path, kind: str, calls: Columns | None = None) -> bytes:
        """Its records that end beside those calls, or all of them. Empty if there are none."""
        rows, texts = {}, dict[int, str]()
        with reading(path) as file:
            table = file.read(use_threads=False)
            for name in table.schema.names:
                column = table[name].combine_chunks()
                if not pa.types.is_string(column.type):
                    rows[name] = column.to_numpy(zero_copy_only=False)
                    continue
                column = column.dictionary_encode()
                rows[name] = column.indices.to_numpy().astype(np.uint64) + np.uint64(len(texts))
                for text in column.dictionary.to_pylist():
                    texts[len(texts)] = (
                        self._redaction.of_column(kind, name, text) if self._redaction else text
                    )
        keep = np.ones(len(table), bool) if calls is None else _beside(rows, calls)
        if calls is not None and not keep.any():
            return b""
        return parquet.encode_stream(
            *_without_repeats({name: column[keep] for name, column in rows.items()}, texts)
        )


def _without_repeats(rows: Columns, texts: dict[int, str]) -> tuple[Columns, dict[int, str]]:
    """Two texts may have become one."""
    keys: dict[str, int] = {}
    first = np.array([keys.setdefault(text, key) for key, text in texts.items()], np.uint64)
    return {
        name: first[column] if column.dtype == np.uint64 else column for name, column in rows.items()
    }, texts


def _beside(records: Columns, calls: Columns) -> Array:
    firsts = np.flatnonzero(run_starts(calls["rank"]))
    ranks = calls["rank"][firsts]
    low = np.minimum.reduceat(calls["since"], firsts)
    high = np.maximum.reduceat(calls["start"] + calls["duration"], firsts)
    at = np.minimum(np.searchsorted(ranks, records["rank"]), len(ranks) - 1)
    return np.asarray(
        (ranks[at] == records["rank"]) & (low[at] <= records["end"]) & (records["end"] <= high[at])
    )


def _first_rank(path: Path) -> int:
    return int(path.stem.partition("-")[2])


def _content(path: Path) -> bytes:
    """Checked, so that a damaged file is found by who can still replace it."""
    with reading(path) as file:
        for _ in file.iter_batches(use_threads=False):
            pass
        return path.read_bytes()
