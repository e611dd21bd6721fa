"""The front-end's part in cutting a region: which stretch, of which ranks, fits the bytes allowed."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model import rank_sets
from onlinetrace.online.deltas import Counted
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.regions import leaf
from onlinetrace.online.regions.leaf import BY_TIME_ALONE, RegionStep
from onlinetrace.online.stages.tracker import IterationTracker, kinds_of_rank
from onlinetrace.online.transport import Transport
from onlinetrace.store.layout import FOLDER_BYTES, Json
from onlinetrace.store.ledger import price
from onlinetrace.structure import alignment, choice
from onlinetrace.structure.alignment import Marks
from onlinetrace.structure.choice import Segments
from onlinetrace.structure.messages import crossings
from onlinetrace.structure.snapshot import Snapshot

FILE_BYTES = 2_500  # about what a Parquet file costs before its first row
_CHUNK_BYTES = 8 * FILE_BYTES
_ROOMY_CHUNK_BYTES = 100_000  # where the budget is so far off that trimming is unlikely
_MOST_CHUNKS = 8
_SLICES = 64
_ATTEMPTS = 12
NO_CHUNK: Json = {
    "bytes": 0,
    "files": 0,
    "streams": {},
    "lacking": {},
    "records": 0,
    "events": 0,
    "start": None,
    "end": None,
}
# More than this adds bytes and no insight: the longer of the two bounds a region.
_ENOUGH_ITERATIONS, _ENOUGH_TIME = 32, 2e9


@dataclass
class RegionRequest:
    """A stretch is chosen to match `profile`; without one, it grows from `centre`."""

    start: int
    end: int
    allowed: int  # bytes
    at_most: int  # bytes, if one iteration needs more than is allowed
    tracker: IterationTracker | None
    profile: Snapshot | None = None
    centre: int = 0
    holds_centre: bool = False  # even if whole iterations do not reach it
    misfit_below: float = np.inf
    needs_all_ranks: bool = False
    thorough: bool = False  # look further back, at several times the cost
    first_ranks: list[int] = field(default_factory=list)  # kept before all others


@dataclass
class Draft:
    """A region that the hosts have encoded and not yet written."""

    chunks: list[Json]
    segments: Segments  # one for each chunk
    ranks: int
    reduced: list[str]
    whole: bool = True  # it has all that is held


@dataclass
class _Survey:
    marks: Marks
    variant: int
    low: int  # the first and last mark that every rank holds
    high: int
    whole_iterations: bool

    def params(self, ranks: int | None) -> Json:
        return {"variant": self.variant, "ranks": None if ranks is None else rank_sets.pack(ranks)}


class Cutter:
    def __init__(self, tree: Transport, rank_table: RankTable) -> None:
        self.present = 0  # the ranks that have answered every step since `hold`
        self._tree, self._rank_table = tree, rank_table
        self._written, self._writes = Counted(), 0
        self._record_bytes = 7.0

    def step(self, step: RegionStep, **params: Any) -> Any:
        result = self._tree.ask(step, params | {"present": rank_sets.pack(self.present)})
        self.present &= result.answered
        return result.value

    def hold(
        self,
        start: int,
        end: int,
        tracker: IterationTracker | None = None,
        unwritten: bool = False,
        thorough: bool = False,
    ) -> Json | None:
        """Has the hosts copy their events. Follow it with `drop`."""
        calls = tracker.period["nesting"][-1:] if tracker else []
        margin = int(max(2 * tracker.typical, 0.1 * (end - start))) if tracker else 0
        at_least = 1 << 40 if unwritten else 12 * sum(calls)
        params = {"at_least": at_least, "unwritten": unwritten, "thorough": thorough}
        span = {"start": start - margin, "end": end + margin}
        result = self._tree.ask(leaf.HOLD, params | span | {"written": self._written.receipts()})
        self.present = result.answered
        return result.value

    def write(self, run: Path, region: int, first: int, count: int) -> Json | None:
        """Has the hosts write the first chunks of the latest draft. Those that are not heard take theirs back."""
        self._writes += 1
        grant = {"run": str(run), "region": region, "first": first, "count": count}
        written: Json | None = self.step(leaf.WRITE, encoding=self._writes, **grant)
        if written and not written["error"]:
            self._written.add(self._writes, rank_sets.unpack(written["ranks"]))
        return written

    def drop(self) -> None:
        self._tree.ask(leaf.DROP, {"written": self._written.receipts()})

    def cut(self, request: RegionRequest, held: Json) -> Draft | None:
        """Keeps fewer ranks before it keeps less than an iteration."""
        start, end = (
            max(request.start, held["whole_from"] or request.start),
            min(request.end, held["last"] + 1),
        )
        if start >= end:
            return None
        survey = self._by_iterations(request, start, end, held["rate"])
        survey = survey or self._align(
            alignment.by_time(start, end, _SLICES * 4 if request.profile else _SLICES)
        )
        ranks: int | None = None
        allowed, split = request.allowed, False
        for _ in range(_ATTEMPTS):
            profile = survey and self.step(
                leaf.PROFILE, span=[survey.low, survey.high], **survey.params(ranks)
            )
            if not survey or not profile:
                break
            segments = Segments.of(profile)
            cost, fixed = (
                profile["records"] * self._record_bytes,
                FOLDER_BYTES + profile["hosts"] * FILE_BYTES,
            )
            chosen = self._choose(request, survey, segments, cost, 0.88 * (allowed - fixed))
            if chosen:
                if (
                    request.profile
                    and (choice.misfit(segments[chosen], request.profile) or 0) >= request.misfit_below
                ):
                    break
                edges = _chunk_edges(chosen, cost[chosen].sum(), allowed, profile["hosts"])
                profiled = self.present
                draft = self._encode(survey, segments, edges, ranks)
                if not draft or self.present != profiled:
                    break
                draft.reduced = ["fewer_ranks"] * (ranks is not None) + ["part_of_iteration"] * split
                if FOLDER_BYTES + price(draft.chunks) <= allowed:
                    return draft
                self._record_bytes = max(self._record_bytes, 1.1 * cost.sum() / profile["records"].sum())
            elif allowed < request.at_most:
                allowed = request.at_most
            elif request.needs_all_ranks:
                break
            else:
                segment = self._centre(request, survey, cost)
                fraction = 0.8 * (allowed - FOLDER_BYTES) / (cost[segment] / 0.88 + fixed - FOLDER_BYTES)
                crowded = survey.whole_iterations or 2 * fixed > allowed
                fewer = self._fewer_ranks(request, ranks, fraction, 2 * fixed > allowed) if crowded else None
                if fewer:
                    ranks = fewer
                    continue
                split |= survey.whole_iterations
                times = survey.marks["times"][survey.low + segment :]
                survey = self._align(alignment.by_time(times[0], times[1], _SLICES))
        return None

    def everything(self, held: Json, allowed: int) -> Draft | None:
        """All that is held, in several chunks if only some of it may fit."""
        marks = alignment.by_time(held["first"] - 1, held["last"], _SLICES)
        marks["times"][[0, -1]] = held["first"] - 1, held["last"] + 1
        survey = self._align(marks, every_segment=True)
        profile = survey and self.step(leaf.PROFILE, span=[0, _SLICES], **survey.params(None))
        if not survey or not profile:
            return None
        segments = Segments.of(profile)
        spent = np.cumsum(profile["records"]) * self._record_bytes
        if 1.5 * spent[-1] + profile["hosts"] * FILE_BYTES < allowed:
            return self._encode(survey, segments, np.array([0, _SLICES]), None)
        steps = np.searchsorted(spent, allowed * np.array([0.1, 0.35, 0.6, 0.75, 0.9, 1.05, 1.3, 2]))
        draft = self._encode(survey, segments, np.unique([0, *np.maximum(steps, 1)]), None)
        return draft and replace(draft, whole=steps[-1] == _SLICES)

    def _by_iterations(self, request: RegionRequest, start: int, end: int, rate: float) -> _Survey | None:
        tracker = request.tracker
        if not tracker:
            return None
        most = int(min(request.allowed / (rate * tracker.typical * self._record_bytes), 1e9))
        marks = self.step(
            leaf.MARK, lead=tracker.lead, period=tracker.period, start=start, end=end, most=most
        )
        return self._align(marks) if marks else None

    def _align(self, marks: Marks, every_segment: bool = False) -> _Survey | None:
        aligned = self.step(leaf.ALIGN, marks=marks, every_segment=every_segment)
        if not aligned:
            return None
        held = [np.flatnonzero(lacking == 0) for lacking in aligned["lacking"]]
        spans = [[int(marked[0]), int(marked[-1])] if len(marked) > 1 else None for marked in held]
        variant = int(spans[0] is None)
        if marks["edge"] and aligned["differing"] and all(spans):
            # The right way to cut leaves the fewest messages with only one end inside.
            sketches = self.step(leaf.CROSSING, spans=spans)
            lone = [0.0] * len(spans) if sketches is None else [crossings(sketch) for sketch in sketches]
            variant = int(lone[1] < 0.7 * lone[0])
            if lone[variant] > max(3 * lone[BY_TIME_ALONE], aligned["ranks"]):
                return None  # the ranks only happen to repeat about equally often, as a master's workers do
        span = spans[variant]
        common = marks["group"] > 0 and (not marks["edge"] or 2 * aligned["following"] >= aligned["ranks"])
        if marks["edge"] and not (span and common):
            return None
        return _Survey(marks, variant, span[0], span[1], common) if span else None

    def _centre(self, request: RegionRequest, survey: _Survey, cost: Array) -> int:
        """The segment that must be kept, or the first that is not empty for want of a better."""
        filled = np.flatnonzero(cost > 0) if cost.any() else np.arange(1)
        if request.profile:
            return int(filled[cost[filled].argmin()])
        segment = np.searchsorted(survey.marks["times"][survey.low :], request.centre, "right") - 1
        return int(filled[np.abs(filled - segment).argmin()])

    def _choose(
        self, request: RegionRequest, survey: _Survey, segments: Segments, cost: Array, allowed: float
    ) -> slice | None:
        if not request.profile:
            return choice.around(cost, allowed, self._centre(request, survey, cost))
        times = survey.marks["times"]
        enough = (
            max(_ENOUGH_TIME, _ENOUGH_ITERATIONS * request.tracker.typical)
            if request.tracker
            else 5 * _ENOUGH_TIME
        )
        longest = int(enough / max(float(np.median(np.diff(times))), 1))
        return choice.closest(segments, request.profile, cost, allowed, max(longest, 1))

    def _fewer_ranks(
        self, request: RegionRequest, ranks: int | None, fraction: float, must: bool
    ) -> int | None:
        """The slowest, one of each kind, and then their neighbours, which are likely on the same hosts."""
        size = self._rank_table.size
        kinds = kinds_of_rank(self._tree)
        essential = list(dict.fromkeys([*request.first_ranks, *(kinds if len(kinds) > 1 else [])])) or [0]
        before = size if ranks is None else ranks.bit_count()
        count = max(
            int(before * min(fraction, 0.9)), 1 if must and before <= len(essential) else len(essential)
        )
        if count >= before:
            return None
        near = np.abs(np.arange(size) - essential[0]).argsort(kind="stable")[: count + len(essential)]
        return rank_sets.bits(list(dict.fromkeys([*essential, *near.tolist()]))[:count])

    def _encode(self, survey: _Survey, segments: Segments, edges: Array, ranks: int | None) -> Draft | None:
        zero = self._rank_table.zero
        encoded = self.step(
            leaf.ENCODE, edges=(edges + survey.low).tolist(), zero=zero, **survey.params(ranks)
        )
        if not encoded:
            return None
        chunks = [
            encoded["chunks"].get(index, NO_CHUNK)
            | {"iterations": (high - low) * survey.marks["group"] if survey.whole_iterations else None}
            for index, (low, high) in enumerate(pairwise(edges.tolist()))
        ]
        rows_bytes = sum(chunk["bytes"] - FILE_BYTES * chunk["files"] for chunk in chunks)
        if rows_bytes > FILE_BYTES * sum(chunk["files"] for chunk in chunks):
            self._record_bytes = rows_bytes / sum(chunk["records"] for chunk in chunks)
        return Draft(chunks, segments.grouped(edges), rank_sets.unpack(encoded["ranks"]), [])


def _chunk_edges(chosen: slice, size: float, allowed: int, hosts: int) -> Array:
    """Several chunks let a region be trimmed later, but each costs a file on every host, and time."""
    smallest = np.clip(allowed / hosts / _MOST_CHUNKS, _CHUNK_BYTES, _ROOMY_CHUNK_BYTES)
    count = int(np.clip(size / hosts // smallest, 1, _MOST_CHUNKS))
    return np.unique(np.linspace(chosen.start, chosen.stop, count + 1).round().astype(int))
