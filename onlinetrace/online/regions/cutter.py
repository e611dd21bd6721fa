"""The front-end's part in cutting a region: which stretch, of which ranks, fits the bytes allowed."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model import rank_sets
from onlinetrace.model.regions import Chunk
from onlinetrace.online.deltas import Counted
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.regions import leaf
from onlinetrace.online.regions.leaf import BY_TIME_ALONE
from onlinetrace.online.regions.messages import (
    AlignRequest,
    CutChoice,
    Files,
    Grant,
    Held,
    HoldRequest,
    MarkRequest,
    SegmentSums,
)
from onlinetrace.online.stages.tracker import IterationTracker, kinds_of_rank
from onlinetrace.online.step import P, R, Step
from onlinetrace.online.transport import Transport
from onlinetrace.store.layout import FOLDER_BYTES
from onlinetrace.store.trace_budget import price
from onlinetrace.structure import alignment, choice, fitting
from onlinetrace.structure.alignment import Boundaries
from onlinetrace.structure.choice import Segments
from onlinetrace.structure.messages import crossings
from onlinetrace.structure.snapshot import Snapshot

FILE_BYTES = 2_500  # about what a Parquet file costs before its first row
_CHUNK_BYTES = 8 * FILE_BYTES
_ROOMY_CHUNK_BYTES = 100_000  # where the budget is so far off that trimming is unlikely
_MOST_CHUNKS = 8
_SLICES = 64
_ATTEMPTS = 12
_LEAST_ITERATIONS, _ALL_EVENTS = 12, 1 << 40  # what the hosts hold, however little the overhead limit allows
_PLANNED_SHARE = 0.88  # of the room for rows, since their bytes are only estimated until they are encoded
_RANKS_MARGIN = 0.8  # a further one when ranks are left out, since those that stay may be the busier
_FIRST_RECORD_BYTES = 7.0  # until a region has been encoded
_RETRY_MARGIN = 1.1  # a draft that was too large is planned again with records at least this much larger
# Where the full trace is cut into chunks when it may not fit, as shares of the bytes that are left.
_LAST_CHUNKS = np.array([0.1, 0.35, 0.6, 0.75, 0.9, 1.05, 1.3, 2])
_SURELY_FITS = 1.5  # it is one chunk if its estimate could be this many times larger
_CLEARLY_FEWER = 0.7  # messages with one end, for the cut at the nearest boundary to beat that by count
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

    chunks: list[Chunk]
    segments: Segments  # one for each chunk
    ranks: int
    reduced: list[str]
    whole: bool = True  # it has all that is held


@dataclass
class _Survey:
    marks: Boundaries
    variant: int
    low: int  # the first and last mark that every rank holds
    high: int
    whole_iterations: bool

    def select(self, ranks: int | None, marks: list[int] | None = None) -> CutChoice:
        packed = None if ranks is None else rank_sets.pack(ranks)
        return CutChoice(variant=self.variant, ranks=packed, marks=marks or [self.low, self.high])


class Cutter:
    def __init__(self, tree: Transport, rank_table: RankTable) -> None:
        self.present = 0  # the ranks that have answered every step since `hold`
        self._tree, self._rank_table = tree, rank_table
        self._written, self._writes = Counted(), 0
        self._record_bytes = _FIRST_RECORD_BYTES

    def step(self, step: Step[tuple[bytes, P], R], params: P) -> R | None:
        result = self._tree.ask(step, (rank_sets.pack(self.present), params))
        self.present &= result.answered
        return result.value

    def hold(
        self,
        start: int,
        end: int,
        tracker: IterationTracker | None = None,
        unwritten: bool = False,
        thorough: bool = False,
    ) -> Held | None:
        """Has the hosts copy their events. Follow it with `drop`."""
        calls = tracker.period["nesting"][-1:] if tracker else []
        margin = int(max(2 * tracker.typical, 0.1 * (end - start))) if tracker else 0
        request = HoldRequest(
            start=start - margin,
            end=end + margin,
            at_least=_ALL_EVENTS if unwritten else _LEAST_ITERATIONS * sum(calls),
            unwritten=unwritten,
            thorough=thorough,
            written=self._written.receipts(),
        )
        result = self._tree.ask(leaf.HOLD, request)
        self.present = result.answered
        return result.value

    def write(self, run: Path, region: int, first: int, count: int) -> Files | None:
        """Has the hosts write the first chunks of the latest draft. Those that are not heard take theirs back."""
        self._writes += 1
        grant = Grant(number=self._writes, run=str(run), region=region, first=first, count=count)
        written = self.step(leaf.WRITE, grant)
        if written and not written["error"]:
            self._written.add(self._writes, rank_sets.unpack(written["ranks"]))
        return written

    def drop(self) -> None:
        self._tree.ask(leaf.DROP, self._written.receipts())

    def cut(self, request: RegionRequest, held: Held) -> Draft | None:
        """Keeps fewer ranks before it keeps less than an iteration."""
        start = max(request.start, held["whole_from"] or request.start)
        end = min(request.end, held["last"] + 1)
        if start >= end:
            return None
        survey = self._by_iterations(request, start, end, held["rate"])
        survey = survey or self._align(
            alignment.by_time(start, end, _SLICES * 4 if request.profile else _SLICES)
        )
        ranks: int | None = None
        allowed, split = request.allowed, False
        for _ in range(_ATTEMPTS):
            if not (survey and (sums := self.step(leaf.PROFILE, survey.select(ranks)))):
                break
            segments, cost = _segments(sums), sums["records"] * self._record_bytes
            fixed = FOLDER_BYTES + sums["hosts"] * FILE_BYTES
            chosen = self._choose(request, survey, segments, cost, _PLANNED_SHARE * (allowed - fixed))
            if chosen:
                if (
                    request.profile
                    and (choice.misfit(segments[chosen], request.profile) or 0) >= request.misfit_below
                ):
                    break
                edges = _chunk_edges(chosen, cost[chosen].sum(), allowed, sums["hosts"])
                profiled, estimate = self.present, self._record_bytes
                draft = self._encode(survey, segments, edges, ranks)
                if not draft or self.present != profiled:
                    break
                draft.reduced = ["fewer_ranks"] * (ranks is not None) + ["part_of_iteration"] * split
                if FOLDER_BYTES + price(draft.chunks) <= allowed:
                    return draft
                self._record_bytes = max(self._record_bytes, _RETRY_MARGIN * estimate)
            elif allowed < request.at_most:
                allowed = request.at_most
            elif request.needs_all_ranks:
                break
            else:
                segment = self._centre(request, survey, cost)
                # Both the rows and the number of files shrink with the ranks. The folder does not.
                needed = cost[segment] / _PLANNED_SHARE + sums["hosts"] * FILE_BYTES
                fitting_share = _RANKS_MARGIN * (allowed - FOLDER_BYTES) / needed
                too_many_files = 2 * fixed > allowed
                if (survey.whole_iterations or too_many_files) and (
                    fewer := self._fewer_ranks(request, ranks, fitting_share, too_many_files)
                ):
                    ranks = fewer
                    continue
                split |= survey.whole_iterations
                times = survey.marks["times"][survey.low + segment :]
                survey = self._align(alignment.by_time(times[0], times[1], _SLICES))
        return None

    def everything(self, held: Held, allowed: int) -> Draft | None:
        """All that is held, in several chunks if only some of it may fit."""
        marks = alignment.by_time(held["first"] - 1, held["last"], _SLICES)
        marks["times"][[0, -1]] = held["first"] - 1, held["last"] + 1
        survey = self._align(marks, every_segment=True)
        if not (survey and (sums := self.step(leaf.PROFILE, survey.select(None, [0, _SLICES])))):
            return None
        segments, spent = _segments(sums), np.cumsum(sums["records"]) * self._record_bytes
        if _SURELY_FITS * spent[-1] + sums["hosts"] * FILE_BYTES < allowed:
            return self._encode(survey, segments, np.array([0, _SLICES]), None)
        steps = np.searchsorted(spent, allowed * _LAST_CHUNKS)
        draft = self._encode(survey, segments, np.unique([0, *np.maximum(steps, 1)]), None)
        return draft and replace(draft, whole=steps[-1] == _SLICES)

    def _by_iterations(self, request: RegionRequest, start: int, end: int, rate: float) -> _Survey | None:
        tracker = request.tracker
        if not tracker:
            return None
        most = int(min(request.allowed / (rate * tracker.typical * self._record_bytes), 1e9))
        marks = self.step(
            leaf.MARK, MarkRequest(lead=tracker.lead, period=tracker.period, start=start, end=end, most=most)
        )
        return self._align(marks) if marks else None

    def _align(self, marks: Boundaries, every_segment: bool = False) -> _Survey | None:
        aligned = self.step(leaf.ALIGN, AlignRequest(marks=marks, every_segment=every_segment))
        if not aligned:
            return None
        held = [np.flatnonzero(lacking == 0) for lacking in aligned["lacking"]]
        spans = [[int(marked[0]), int(marked[-1])] if len(marked) > 1 else None for marked in held]
        variant = int(spans[0] is None)
        if marks["edge"] and aligned["differing"] and all(spans):
            # The right way to cut leaves the fewest messages with only one end inside.
            sketches = self.step(leaf.CROSSING, [span for span in spans if span])
            lone = [0.0] * len(spans) if sketches is None else [crossings(sketch) for sketch in sketches]
            variant = int(lone[1] < _CLEARLY_FEWER * lone[0])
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
        self, request: RegionRequest, ranks: int | None, fitting_share: float, too_many_files: bool
    ) -> int | None:
        """The slowest, one of each kind, and then their neighbours, which are likely on the same hosts."""
        size = self._rank_table.size
        kinds = kinds_of_rank(self._tree)
        essential = list(dict.fromkeys([*request.first_ranks, *(kinds if len(kinds) > 1 else [])])) or [0]
        before = size if ranks is None else ranks.bit_count()
        fewest = 1 if too_many_files and before <= len(essential) else len(essential)
        if not (count := fitting.fewer_ranks(before, fitting_share, fewest)):
            return None
        near = np.abs(np.arange(size) - essential[0]).argsort(kind="stable")[: count + len(essential)]
        return rank_sets.bits(list(dict.fromkeys([*essential, *near.tolist()]))[:count])

    def _encode(self, survey: _Survey, segments: Segments, edges: Array, ranks: int | None) -> Draft | None:
        selection = survey.select(ranks, (edges + survey.low).tolist())
        if not (encoded := self.step(leaf.ENCODE, (selection, self._rank_table.zero or 0))):
            return None
        chunks = [chunk_in(encoded, index) for index in range(len(edges) - 1)]
        if survey.whole_iterations:
            for chunk, count in zip(chunks, np.diff(edges).tolist(), strict=True):
                chunk.iterations = count * survey.marks["group"]
        file_bytes = FILE_BYTES * sum(chunk.files for chunk in chunks)
        if (rows_bytes := sum(chunk.bytes for chunk in chunks) - file_bytes) > file_bytes:
            self._record_bytes = rows_bytes / sum(chunk.records for chunk in chunks)
        return Draft(chunks, segments.grouped(edges), rank_sets.unpack(encoded["ranks"]), [])


def chunk_in(files: Files, index: int) -> Chunk:
    """It is empty if no host has a file of it."""
    return Chunk(**files["chunks"][index]) if index in files["chunks"] else Chunk()


def _segments(sums: SegmentSums) -> Segments:
    return Segments(sums["parts"]["key"], sums["parts"]["time"].T, sums["time"], sums["calls"])


def _chunk_edges(chosen: slice, size: float, allowed: int, hosts: int) -> Array:
    """Several chunks let a region be trimmed later, but each costs a file on every host, and time."""
    smallest = np.clip(allowed / hosts / _MOST_CHUNKS, _CHUNK_BYTES, _ROOMY_CHUNK_BYTES)
    count = int(np.clip(size / hosts // smallest, 1, _MOST_CHUNKS))
    return np.unique(np.linspace(chosen.start, chosen.stop, count + 1).round().astype(int))
