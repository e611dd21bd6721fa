"""Replays regions, and weights what they show to the whole run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from onlinetrace.answers.pieces import piece_rows, pieces
from onlinetrace.answers.spans import BusyTime
from onlinetrace.arrays import Columns
from onlinetrace.model.source import SPANS
from onlinetrace.replay.changes import WhatIf
from onlinetrace.replay.graph import Graph
from onlinetrace.replay.slices import beginning
from onlinetrace.replay.study import Study
from onlinetrace.store.batches import SpilledTrace, open_region
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.trace import RegionTrace, read_region
from onlinetrace.structure.phases import NO_STEPS, Steps, steps_of

# With more of the time than this in calls whose other end is unknown, waiting cannot be told from transfer.
MOST_BLIND = 0.05
# In events: what the front-end reads and replays of a region, and where a chunk or an iteration is too large.
_READ_EVENTS, _MOST_READ = 24_000, 150_000
_SLICE_EVENTS, _MOST_REPLAYED = 8_000, 40_000
# A call has a row for each request that it completes, so only this bounds the front-end's memory.
_MOST_ROWS = 600_000


@dataclass
class Replayed:
    study: Study
    steps: Steps  # of a slice; a whole replay keeps none
    pairs: set[tuple[int, int]]  # of consecutive sites

    @property
    def blind(self) -> float:
        return float(self.study.blind / self.study.rank_time)


class Standing(NamedTuple):
    """A replayed region and the share of the run that it stands for."""

    region: Json
    replayed: Replayed
    weight: float


def _chunk_runs(folder: RunFolder, region: Json, most_events: int) -> Iterator[tuple[slice, int]]:
    """Runs of chunks with at most that many events, or single chunks with more; and their events."""
    chunks = folder.manifest["chunks"][str(region["id"])]
    start, events = 0, 0
    for index, chunk in enumerate(chunks):
        if events and events + chunk["events"] > most_events:
            yield slice(start, index), events
            start, events = index, 0
        events += chunk["events"]
    if events:
        yield slice(start, len(chunks)), events


def replay_slice(folder: RunFolder, region: Json, around: float, patience: int = 1) -> Replayed | None:
    """Some iterations near that time, or None if even one would take too long, times `patience`."""
    listed = folder.manifest["chunks"][str(region["id"])]
    at = next((index for index, chunk in enumerate(listed) if (chunk["end"] or 0) >= around * 1e9), 0)
    holding = (piece for piece in _chunk_runs(folder, region, _READ_EVENTS) if piece[0].stop > at)
    chunks, events = next(holding, (slice(0), 0))
    if not 0 < events <= patience * _MOST_READ or _rows(listed[chunks]) > _MOST_ROWS:
        return None
    found = read_region(folder, region["id"], chunks=chunks)
    rows, study = beginning(found.rows, _SLICE_EVENTS), Study()
    if len(rows["op"]) > patience * _MOST_REPLAYED:
        return None
    study.add(_graph(rows, found))
    steps = steps_of(found.rows)
    pairs = set(steps.pairs)
    if region["kind"] == "full":  # gaps can make any number of these regions, and each slice's steps are kept
        steps = steps_of(beginning(found.rows, _READ_EVENTS))
    return Replayed(study, steps, pairs) if study.time > 0 else None


def first_calls(folder: RunFolder, region: int, most: int) -> tuple[Graph, Columns, list[str]] | None:
    """The first iterations that have all their spans, up to about that many events; their rows; their functions."""
    chunks = folder.manifest["chunks"][str(region)]
    lacking = (index + 1 for index, chunk in enumerate(chunks) if (chunk.get("lacking") or {}).get(SPANS))
    start = max(lacking, default=0)
    runs = (run for run, _ in _chunk_runs(folder, folder.region(region), most) if run.stop > start)
    if not (run := next(runs, None)):
        return None
    found = read_region(folder, region, chunks=slice(max(run.start, start), run.stop))
    rows = beginning(found.rows, most)
    return _graph(rows, found), rows, list(found.calls)


def with_all_steps(folder: RunFolder, region: Json, replayed: Replayed) -> Replayed:
    """With the phases of the whole region, if that is quick to read. Its pace is typical, and a slice's is not."""
    rows = _rows(folder.manifest["chunks"][str(region["id"])])
    if not _READ_EVENTS < region["events"] <= _MOST_READ or rows > _MOST_ROWS:
        return replayed
    return replace(replayed, steps=steps_of(read_region(folder, region["id"]).rows))


def replay_whole(
    folder: RunFolder, region: Json, change: WhatIf, done: Callable[[float], None]
) -> Replayed | None:
    """None if no thread that initialised MPI has an event in the region. `done` is told the share replayed."""
    trace, pairs = open_region(folder, region["id"]), set[tuple[int, int]]()
    busy = BusyTime(folder, region) if change.spans != 1 else None

    def graphs() -> Iterator[Graph]:
        count = 0
        for rows in pieces(trace):
            done(count / len(trace))
            count += len(rows["op"])
            pairs.update(steps_of(rows).pairs)
            yield _graph(rows | {"spanned": busy.in_bursts(rows)} if busy else rows, trace)

    if len(trace) > piece_rows(trace):
        study = Study.of_pieces(graphs, change)
    else:
        study = Study(change)
        for graph in graphs():
            study.add(graph)
    return Replayed(study, NO_STEPS, pairs) if study.time > 0 else None


def _rows(chunks: list[Json]) -> int:
    return sum(int(chunk.get("records") or chunk["events"]) for chunk in chunks)


def _graph(rows: Columns, found: RegionTrace | SpilledTrace) -> Graph:
    return Graph(rows, found.calls, {key: each.size for key, each in found.communicators.items()})


def weights(report: Json) -> dict[int, float]:
    """The share of the run that each region stands for. Failing any that represents more, each is itself."""
    elapsed = max(report["elapsed"], 1e-9)
    shares = {region["id"]: region["coverage"] for region in report["regions"] if region["coverage"]}
    if not shares:
        shares = {region["id"]: (region["end"] - region["start"]) / elapsed for region in report["regions"]}
    total = max(sum(shares.values()), 1)
    return {region: share / total for region, share in shares.items() if share > 0}


def warnings_of(standing: list[Standing]) -> dict[str, str]:
    """Warnings by code."""
    worst = max(standing, key=lambda each: each.replayed.blind, default=None)
    if worst is None or worst.replayed.blind <= MOST_BLIND:
        return {}
    return {
        "unpaired": f"In region {worst.region['id']}, {worst.replayed.blind:.0%} of the time is in calls "
        "whose other end was not kept. Their waiting is charged to nobody, and a what-if leaves it as it was."
    }
