"""Reads regions and replays them: a slice beside a running job, or all of one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from onlinetrace.analysis.replays import Replayed, Standing
from onlinetrace.answers.pieces import piece_rows, pieces
from onlinetrace.answers.spans import BusyTime
from onlinetrace.arrays import Columns
from onlinetrace.model.calls import call_info
from onlinetrace.model.detail import Pair
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.model.regions import Chunk, Region
from onlinetrace.model.source import SPANS
from onlinetrace.replay.changes import WhatIf
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.slices import beginning, spread
from onlinetrace.replay.study import Study
from onlinetrace.store.batches import SpilledTrace, open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import RegionTrace, read_region
from onlinetrace.structure.phases import pairs_of, steps_of

# In events: what the front-end reads and replays of a region, and where a chunk or an iteration is too large.
_READ_EVENTS, _MOST_READ = 24_000, 150_000
_SLICE_EVENTS, _MOST_REPLAYED = 8_000, 40_000
# A call has a row for each request that it completes, so only this bounds the front-end's memory.
_MOST_ROWS = 600_000
_MOST_PARTS = 16  # slices of an imported stretch that has over _MOST_READ events


def _chunk_runs(chunks: list[Chunk], most_events: int, first: int = 0) -> Iterator[tuple[slice, int]]:
    """Runs of chunks with at most that many events, or single chunks with more; and their events."""
    start, events = first, 0
    for index, chunk in enumerate(chunks[first:], first):
        if events and events + chunk.events > most_events:
            yield slice(start, index), events
            start, events = index, 0
        events += chunk.events
    if events:
        yield slice(start, len(chunks)), events


def replay_slice(folder: RunFolder, region: Region, around: float, patience: int = 1) -> Replayed | None:
    """Some iterations near that time, or None if even one would take too long, times `patience`."""
    listed = folder.manifest.chunks[region.id]
    at = next((index for index, chunk in enumerate(listed) if (chunk.end or 0) >= around * 1e9), 0)
    chunks, events = next(
        (run for run in _chunk_runs(listed, _READ_EVENTS) if run[0].stop > at), (slice(0), 0)
    )
    if not 0 < events <= patience * _MOST_READ or not _fits(listed[chunks]):
        return None
    trace = _read(folder, region, chunks)
    rows, study = beginning(trace.rows, _SLICE_EVENTS), Study()
    if len(rows["op"]) > patience * _MOST_REPLAYED:
        return None
    study.add(_graph(rows, trace))
    steps = steps_of(trace.rows)
    pairs = set(steps.pairs)
    if region.kind == "full":  # gaps can make any number of these regions, and each slice's steps are kept
        steps = steps_of(beginning(trace.rows, _READ_EVENTS))
    return Replayed(study, steps, pairs) if study.time > 0 else None


def replay_stretch(folder: RunFolder, region: Region, start: float, end: float) -> Replayed | None:
    """All of the chunks whose middles lie between those times or, if they are very many calls, an even sample."""
    listed = folder.manifest.chunks[region.id]
    within = [
        i for i, chunk in enumerate(listed) if start <= ((chunk.start or 0) + (chunk.end or 0)) / 2e9 <= end
    ]
    if not within:
        return None
    runs = [
        run for run in _chunk_runs(listed[: within[-1] + 1], _MOST_READ, within[0]) if _fits(listed[run[0]])
    ]
    sampled = runs[:: len(runs) // _MOST_PARTS + 1]
    study, pairs, steps = Study(), set[Pair](), None
    for place, (chunks, events) in enumerate(sampled):
        trace = _read(folder, region, chunks)
        is_all = events <= _MOST_READ and len(runs) == 1
        for rows in (
            [trace.rows] if is_all else spread(trace.rows, _SLICE_EVENTS, _MOST_PARTS // len(sampled))
        ):
            study.add(_graph(rows, trace))
            pairs.update(pairs_of(rows))
        if place == len(sampled) // 2:  # phases are timed in all of it, since one may be longer than a slice
            steps = steps_of(trace.rows)
    return Replayed(study, steps, pairs) if study.time > 0 else None


def first_calls(folder: RunFolder, region: int, most: int) -> tuple[Graph, Columns, list[str]] | None:
    """The first iterations that have all their spans, up to about that many events; their rows; their functions."""
    listed = folder.manifest.chunks[region]
    first = max((index + 1 for index, chunk in enumerate(listed) if chunk.lacking.get(SPANS)), default=0)
    for chunks, _ in _chunk_runs(listed, most, first):
        trace = read_region(folder, region, chunks=chunks)
        rows = beginning(trace.rows, most)
        return _graph(rows, trace), rows, list(trace.calls)
    return None


def with_all_steps(folder: RunFolder, region: Region, replayed: Replayed) -> Replayed:
    """With the phases of the whole region, if that is quick to read. Its pace is typical, and a slice's is not."""
    if not _READ_EVENTS < region.events <= _MOST_READ or not _fits(folder.manifest.chunks[region.id]):
        return replayed
    return replace(replayed, steps=steps_of(read_region(folder, region.id).rows))


def replay_whole(
    folder: RunFolder, region: Region, change: WhatIf, done: Callable[[float], None]
) -> Replayed | None:
    """None if no thread that initialised MPI has an event in the region. `done` is told the share replayed."""
    trace, pairs = open_region(folder, region.id, counters=False), set[Pair]()
    busy = BusyTime(folder, region) if change.spans != 1 else None

    def graphs() -> Iterator[Graph]:
        count = 0
        for rows in pieces(trace):
            done(count / len(trace))
            count += len(rows["op"])
            _add_first_sites(rows, folder, region)
            pairs.update(pairs_of(rows))
            made = [_graph(rows | {"spanned": busy.in_bursts(rows)} if busy else rows, trace)]
            del rows  # neither they nor the graph are held any longer than they are needed
            yield made.pop()

    if len(trace) > piece_rows(trace):
        study = Study.of_pieces(graphs, change)
    else:
        study = Study(change)
        for graph in graphs():
            study.add(graph)
    return Replayed(study, None, pairs) if study.time > 0 else None


def _read(folder: RunFolder, region: Region, chunks: slice) -> RegionTrace:
    trace = read_region(folder, region.id, chunks=chunks)
    if chunks.start == 0:
        _add_first_sites(trace.rows, folder, region)
    return trace


def _add_first_sites(rows: Columns, folder: RunFolder, region: Region) -> None:
    """A full trace begins with the burst after MPI_Init, but only the totals know that call's site."""
    if region.kind != "full" or region.id != folder.manifest.regions[0].id:
        return
    first_edges = (
        edge for edge in folder.detail.edges if call_info(folder.sites.call(edge.previous)).pattern == "begin"
    )
    for edge in first_edges:
        rows["previous_site"][(rows["previous_site"] < 0) & (rows["site"] == edge.site)] = edge.previous


def _fits(chunks: list[Chunk]) -> bool:
    return sum(chunk.records or chunk.events for chunk in chunks) <= _MOST_ROWS


def _graph(rows: Columns, trace: RegionTrace | SpilledTrace) -> Graph:
    return Graph(
        rows, trace.calls, {key: communicator.size for key, communicator in trace.communicators.items()}
    )


def weights(measured: Measured) -> dict[int, float]:
    """The share of the run that each region stands for. Failing any that represents more, each is itself."""
    shares = {region.id: region.coverage for region in measured.regions if region.coverage} or {
        region.id: (region.end - region.start) / max(measured.elapsed, 1e-9) for region in measured.regions
    }
    total = max(sum(shares.values()), 1)
    return {region: share / total for region, share in shares.items() if share > 0}


def unpaired_notices(regions: list[Standing]) -> list[Notice]:
    worst = max(regions, key=lambda standing: standing.replayed.unpaired, default=None)
    if worst is None or worst.replayed.is_paired:
        return []
    return [Notice("unpaired", figures={"region": worst.region.id, "share": worst.replayed.unpaired})]
