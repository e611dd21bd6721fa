"""Replays regions, and weights what they show to the whole run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from onlinetrace.insight.changes import WhatIf
from onlinetrace.insight.graph import Graph
from onlinetrace.insight.phases import Steps, steps_of
from onlinetrace.insight.study import Study
from onlinetrace.store import trace
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

# With more of the time than this in calls whose other end is unknown, waiting cannot be told from transfer.
MOST_BLIND = 0.05


@dataclass
class Replayed:
    study: Study
    steps: list[Steps] = field(default_factory=list)
    pairs: set[tuple[int, int]] = field(default_factory=set)  # of consecutive sites

    @property
    def blind(self) -> float:
        return self.study.blind / self.study.rank_time


class Standing(NamedTuple):
    """A replayed region and the share of the run that it stands for."""

    region: Json
    replayed: Replayed
    weight: float


def pieces(folder: RunFolder, region: Json, most_events: int) -> Iterator[tuple[slice, float]]:
    """Runs of chunks with at most that many events, or single chunks with more; and their events."""
    chunks = folder.manifest["chunks"][str(region["id"])]
    per_byte = region["events"] / max(sum(chunk["bytes"] for chunk in chunks), 1)
    start, events = 0, 0.0
    for index, chunk in enumerate(chunks):
        if events and events + chunk["bytes"] * per_byte > most_events:
            yield slice(start, index), events
            start, events = index, 0
        events += chunk["bytes"] * per_byte
    if events:
        yield slice(start, len(chunks)), events


def replay(
    folder: RunFolder, region: Json, parts: list[slice], change: WhatIf | None = None, keep_steps: bool = True
) -> Replayed | None:
    """None if no thread that initialised MPI has an event in those parts."""
    replayed = Replayed(Study(change))
    for chunks in parts:
        found = _read(folder, region, chunks)
        if not len(found.rows["op"]):
            continue
        steps = steps_of(found.rows)
        replayed.pairs.update(steps.pairs)
        replayed.steps += [steps] * keep_steps
        sizes = {key: communicator.size for key, communicator in found.communicators.items()}
        graph = Graph(found.rows, found.calls, sizes)
        del found, steps
        replayed.study.add(graph)
    return replayed if replayed.study.time > 0 else None


def _read(folder: RunFolder, region: Json, chunks: slice) -> trace.RegionTrace:
    view = RunFolder(folder.path)
    key = str(region["id"])
    view.manifest = {"regions": [region], "chunks": {key: folder.manifest["chunks"][key][chunks]}}
    found = trace.read_region(view, region["id"])
    found.rows.setdefault("slept", found.rows["off_cpu"] < -1)
    return found


def weights(report: Json) -> dict[int, float]:
    """The share of the run that each region stands for. Failing any that represents more, each is itself."""
    elapsed = max(report["elapsed"], 1e-9)
    shares = {region["id"]: region["coverage"] for region in report["regions"] if region["coverage"]}
    if not shares:
        shares = {region["id"]: (region["end"] - region["start"]) / elapsed for region in report["regions"]}
    total = max(sum(shares.values()), 1)
    return {region: share / total for region, share in shares.items() if share > 0}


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
