"""Turns a host's cut slices into the files of a region's chunks."""

from collections import ChainMap, Counter
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.model import rank_sets
from onlinetrace.online.event_slice import EventSlice
from onlinetrace.online.host import Host
from onlinetrace.online.regions.messages import ChunkSums, Files
from onlinetrace.online.regions.stream_slice import StreamSlice
from onlinetrace.store import layout, parquet
from onlinetrace.store.parquet import StoredCommunicator


@dataclass
class SliceCut:
    """One way to cut a slice at the marks. A row is -1 where the slice does not reach."""

    rows: Array
    iterations: Array | None = None  # the row that begins each iteration


@dataclass
class Encoded:
    ranks: list[int]
    files: dict[tuple[int, str], bytes]  # by chunk and kind of stream, which is empty for calls
    chunks: dict[int, ChunkSums]

    def figures(self, count: float = np.inf) -> Files:
        chunks = {index: chunk for index, chunk in self.chunks.items() if index < count}
        return Files(chunks=chunks, ranks=rank_sets.pack(rank_sets.bits(self.ranks)), error=None)

    def placed(self, run: Path, region: int, first: int, count: int) -> dict[Path, bytes]:
        return {
            layout.chunk_file(run, region, first + index, self.ranks[0], kind): content
            for (index, kind), content in self.files.items()
            if index < count
        }


def encode(
    host: Host, cuts: dict[EventSlice, SliceCut], others: list[StreamSlice], edges: list[int], zero: int
) -> Encoded:
    """A chunk lies between two neighbouring `edges`, which are numbers of marks."""
    ranks = {events.reader.rank: host.ranks[events.reader.rank] for events in cuts}
    calls = {site.id: site.call for rank in ranks.values() for site in rank.sites}
    known = {number: rank.source.communicators() for number, rank in ranks.items()}
    whole = _joined([_rows(events, cut, edges[0], edges[-1]) for events, cut in cuts.items()])
    whole["start"] -= zero
    whole["since"] -= zero
    lengths = np.diff([cut.rows[edges] for cut in cuts.values()])
    chunk = owners(lengths)
    encoded = Encoded(sorted(ranks), {}, {})
    others = [other for other in others if other.calls in cuts]
    texts = ChainMap(*(cast(dict[int, str], other.texts) for other in others))
    for index in np.flatnonzero(lengths.any(axis=0)).tolist():
        inside = np.flatnonzero(chunk == index)
        rows = {name: column[inside] for name, column in whole.items()}
        streams: dict[str, list[Columns]] = {}
        lacking = Counter[str]()
        for other in others:
            bounds = cuts[other.calls].rows[edges[index : index + 2]]
            lacking.update([other.kind] * other.may_lack(bounds))
            if part := other.beside(bounds, zero):
                streams.setdefault(other.kind, []).append(part)
        files = {kind: parquet.encode_stream(_joined(parts), texts) for kind, parts in streams.items()}
        files[""] = parquet.encode(rows, calls, _communicators(rows, known))
        encoded.files |= {(index, kind): content for kind, content in files.items()}
        encoded.chunks[index] = ChunkSums(
            bytes=sum(map(len, files.values())),
            files=1,
            streams=dict.fromkeys(streams, 1),
            lacking=dict(lacking),
            records=len(rows["extra"]),
            events=int(np.count_nonzero(~rows["extra"])),
            start=int(rows["since"].min()),
            end=int((rows["start"] + rows["duration"]).max()),
        )
    return encoded


def owners(lengths: Array) -> Array:
    """Each row's segment, where slices lie end to end and `lengths[i, j]` rows of i are in segment j."""
    return np.repeat(np.tile(np.arange(lengths.shape[1]), len(lengths)), lengths.ravel())


def _joined(parts: list[Columns]) -> Columns:
    """A counter that a rank lacks is null in its rows."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {
        name: np.concatenate(
            [part[name] if name in part else np.full(len(part["rank"]), -1) for part in parts]
        )
        for name in names
    }


def _communicators(
    rows: Columns, known: dict[int, dict[int, tuple[int, int]]]
) -> dict[str, StoredCommunicator]:
    """Those that the rows use, with their members among the rows' ranks. `known` are each rank's."""
    used = np.unique(rows["comm"]).tolist()
    communicators: dict[str, StoredCommunicator] = {}
    for rank in np.unique(rows["rank"]).tolist():
        for comm in filter(known[rank].__contains__, used):
            size, place = known[rank][comm]
            members = communicators.setdefault(str(comm), StoredCommunicator(size=size, ranks=[], places=[]))
            members["ranks"].append(rank)
            members["places"].append(place)
    return communicators


def _rows(events: EventSlice, cut: SliceCut, low: int, high: int) -> dict[str, Array]:
    first, last = cut.rows[[low, high]]
    rows = {name: column[first:last] for name, column in events.columns.items()}
    if cut.iterations is None:
        return rows | {"iteration": np.full(last - first, -1)}
    group = (len(cut.iterations) - 1) // (len(cut.rows) - 1)
    lengths = np.diff(cut.iterations[low * group : high * group + 1])
    return rows | {"iteration": np.repeat(np.arange(low * group, high * group), lengths)}
