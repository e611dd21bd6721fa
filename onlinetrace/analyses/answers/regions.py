"""Replays regions, and weights what they show to the whole run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from onlinetrace.arrays import Columns
from onlinetrace.insight.changes import WhatIf
from onlinetrace.insight.graph import Graph
from onlinetrace.insight.phases import Steps, steps_of
from onlinetrace.insight.slices import beginning
from onlinetrace.insight.study import Study
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.store.trace import RegionTrace, read_region

# With more of the time than this in calls whose other end is unknown, waiting cannot be told from transfer.
MOST_BLIND = 0.05
# In events: what the front-end reads and replays of a region, and where a chunk or an iteration is too large.
_READ_EVENTS, _MOST_READ = 24_000, 150_000
_SLICE_EVENTS, _MOST_REPLAYED = 8_000, 40_000
_PIECE_EVENTS = 200_000  # bounds the memory of a whole replay


@dataclass
class Replayed:
    study: Study
    steps: Steps  # of the last piece
    pairs: set[tuple[int, int]]  # of consecutive sites

    @property
    def blind(self) -> float:
        return float(self.study.blind / self.study.rank_time)


class Standing(NamedTuple):
    """A replayed region and the share of the run that it stands for."""

    region: Json
    replayed: Replayed
    weight: float


def pieces(folder: RunFolder, region: Json, most_events: int) -> Iterator[tuple[slice, int]]:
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
    holding = (piece for piece in pieces(folder, region, _READ_EVENTS) if piece[0].stop > at)
    chunks, events = next(holding, (slice(0), 0))
    if not 0 < events <= patience * _MOST_READ:
        return None
    found = read_region(folder, region["id"], chunks=chunks)
    rows, study = beginning(found.rows, _SLICE_EVENTS), Study()
    if len(rows["op"]) > patience * _MOST_REPLAYED:
        return None
    study.add(_graph(rows, found))
    steps = steps_of(found.rows)
    return Replayed(study, steps, set(steps.pairs)) if study.time > 0 else None


def with_all_steps(folder: RunFolder, region: Json, replayed: Replayed) -> Replayed:
    """With the phases of the whole region, if that is quick to read. Its pace is typical, and a slice's is not."""
    if not _READ_EVENTS < region["events"] <= _MOST_READ:
        return replayed
    return replace(replayed, steps=steps_of(read_region(folder, region["id"]).rows))


def replay_whole(folder: RunFolder, region: Json, change: WhatIf) -> Replayed | None:
    """None if no thread that initialised MPI has an event in the region."""
    study, steps, pairs = Study(change), None, set()
    for chunks, _ in pieces(folder, region, _PIECE_EVENTS):
        found = read_region(folder, region["id"], chunks=chunks)
        steps = steps_of(found.rows)
        pairs.update(steps.pairs)
        study.add(_graph(found.rows, found))
    return Replayed(study, steps, pairs) if steps and study.time > 0 else None


def _graph(rows: Columns, found: RegionTrace) -> Graph:
    return Graph(rows, found.calls, {key: each.size for key, each in found.communicators.items()})


def weights(report: Json) -> dict[int, float]:
    """The share of the run that each region stands for. Failing any that represents more, each is itself."""
    elapsed = max(report["elapsed"], 1e-9)
    shares = {region["id"]: region["coverage"] for region in report["regions"] if region["coverage"]}
    if not shares:
        shares = {region["id"]: (region["end"] - region["start"]) / elapsed for region in report["regions"]}
    total = max(sum(shares.values()), 1)
    return {region: share / total for region, share in shares.items() if share > 0}


def unseen(folder: RunFolder, standing: list[Standing], uncovered: float) -> tuple[float, float]:
    """The share of the run in code that no region covers or holds, and the share that is its compute."""
    seen = {(str(previous), str(site)) for each in standing for previous, site in each.replayed.pairs}
    edges = folder.detail["edges"]
    new = [edge for edge in edges if (edge["previous"], edge["site"]) not in seen]
    time, whole = (sum(edge["burst_time"] + edge["call_time"] for edge in part) for part in (new, edges))
    if not time:
        return 0, 0
    share = min(max(uncovered, 0), time / whole)
    return share, share * sum(edge["burst_time"] for edge in new) / time


def extended(standing: list[Standing], factor: float) -> list[Standing]:
    """Regions also stand for the stretches that never settled but ran the same code."""
    return [each._replace(weight=each.weight * factor) for each in standing]


def transfer(standing: list[Standing]) -> float | None:
    """The regions' time on an ideal network, as a share of their measured time."""
    known = [each for each in standing if each.replayed.blind <= MOST_BLIND]
    total = sum(each.weight for each in known)
    if not total or 2 * total < sum(each.weight for each in standing):
        return None
    return sum(weight * found.study.ideal / found.study.time for _, found, weight in known) / total


def doubts(standing: list[Standing]) -> dict[str, str]:
    """Warnings by code."""
    worst = max(standing, key=lambda each: each.replayed.blind, default=None)
    if worst is None or worst.replayed.blind <= MOST_BLIND:
        return {}
    return {
        "unpaired": f"In region {worst.region['id']}, {worst.replayed.blind:.0%} of the time is in calls "
        "whose other end was not kept. Their waiting is charged to nobody, and a what-if leaves it as it was."
    }
