"""The front-end's part in cutting a region: which stretch, of which ranks, fits the bytes allowed."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from onlinetrace.analyses import rank_sets
from onlinetrace.analyses.regions.leaf import BY_TIME_ALONE
from onlinetrace.analyses.rhythm import Rhythm, kinds_of_rank
from onlinetrace.analyses.roster import Ask, Roster
from onlinetrace.arrays import Array
from onlinetrace.store.layout import FOLDER_BYTES, Json
from onlinetrace.store.ledger import price
from onlinetrace.structure import alignment, choice
from onlinetrace.structure.alignment import Marks
from onlinetrace.structure.choice import Segments
from onlinetrace.structure.messages import crossings
from onlinetrace.structure.snapshot import Snapshot

FILE_BYTES = 2_500  # about what a Parquet file costs before its first row
_CHUNK_BYTES = 8 * FILE_BYTES
_MOST_CHUNKS = 8
_SLICES = 64
_ATTEMPTS = 12
# More than this adds bytes and no insight: the longer of the two bounds a region.
_ENOUGH_ITERATIONS, _ENOUGH_TIME = 32, 2e9


@dataclass
class Wish:
    """A stretch is chosen to match `profile`; without one, it grows from `centre`."""

    start: int
    end: int
    allowed: int  # bytes
    at_most: int  # bytes, if one iteration needs more than is allowed
    rhythm: Rhythm | None
    profile: Snapshot | None = None
    centre: int = 0
    misfit_below: float = np.inf
    thorough: bool = False  # look further back, at several times the cost
    first_ranks: list[int] = field(default_factory=list)  # kept before all others


@dataclass
class Draft:
    """A region that the hosts have encoded and not yet written."""

    encoding: int
    chunks: list[Json]
    segments: Segments  # one for each chunk
    ranks: int
    reduced: list[str]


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
    def __init__(self, ask: Ask, roster: Roster) -> None:
        self._ask, self._roster = ask, roster
        self._token = 0
        self._record_bytes = 7.0

    def step(self, step: str, **params: Any) -> Any:
        self._token += 1
        return self._ask(step, params | {"token": self._token})

    def hold(
        self,
        start: int,
        end: int,
        rhythm: Rhythm | None = None,
        unwritten: bool = False,
        thorough: bool = False,
    ) -> Json | None:
        """Has the hosts copy their events. Follow it with the step `drop`."""
        calls = rhythm.period["nesting"][-1:] if rhythm else []
        margin = int(max(2 * rhythm.typical, 0.1 * (end - start))) if rhythm else 0
        at_least = 1 << 40 if unwritten else 12 * sum(calls)
        held: Json | None = self.step(
            "hold",
            start=start - margin,
            end=end + margin,
            at_least=at_least,
            unwritten=unwritten,
            thorough=thorough,
        )
        return held

    def cut(self, wish: Wish, held: Json) -> Draft | None:
        """Keeps fewer ranks before it keeps less than an iteration."""
        start, end = max(wish.start, held["whole_from"] or wish.start), min(wish.end, held["last"] + 1)
        if start >= end:
            return None
        survey = self._by_iterations(wish, start, end, held["rate"])
        survey = survey or self._align(
            alignment.by_time(start, end, _SLICES * 4 if wish.profile else _SLICES)
        )
        ranks: int | None = None
        allowed, split = wish.allowed, False
        for _ in range(_ATTEMPTS):
            profile = survey and self.step("profile", span=[survey.low, survey.high], **survey.params(ranks))
            if not survey or not profile:
                break
            segments = Segments.of(profile)
            cost, fixed = (
                profile["records"] * self._record_bytes,
                FOLDER_BYTES + profile["hosts"] * FILE_BYTES,
            )
            chosen = self._choose(wish, survey, segments, cost, 0.88 * (allowed - fixed))
            if chosen:
                if wish.profile and (choice.misfit(segments[chosen], wish.profile) or 0) >= wish.misfit_below:
                    break
                edges = _chunk_edges(chosen, cost[chosen].sum() / profile["hosts"])
                draft = self._encode(survey, segments, edges, ranks)
                if not draft:
                    break
                draft.reduced = ["fewer_ranks"] * (ranks is not None) + ["part_of_iteration"] * split
                if FOLDER_BYTES + price(draft.chunks) <= allowed:
                    return draft
                self._record_bytes = max(self._record_bytes, 1.1 * cost.sum() / profile["records"].sum())
            elif allowed < wish.at_most:
                allowed = wish.at_most
            else:
                segment = self._centre(wish, survey, cost)
                fraction = 0.8 * (allowed - FOLDER_BYTES) / (cost[segment] / 0.88 + fixed - FOLDER_BYTES)
                crowded = survey.whole_iterations or 2 * fixed > allowed
                fewer = self._fewer_ranks(wish, ranks, fraction, 2 * fixed > allowed) if crowded else None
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
        profile = survey and self.step("profile", span=[0, _SLICES], **survey.params(None))
        if not survey or not profile:
            return None
        segments = Segments.of(profile)
        spent = np.cumsum(profile["records"]) * self._record_bytes
        if 1.5 * spent[-1] + profile["hosts"] * FILE_BYTES < allowed:
            return self._encode(survey, segments, np.array([0, _SLICES]), None)
        steps = np.searchsorted(spent, allowed * np.array([0.1, 0.35, 0.6, 0.75, 0.9, 1.05, 1.3, 2]))
        return self._encode(survey, segments, np.unique([0, *np.maximum(steps, 1)]), None)

    def _by_iterations(self, wish: Wish, start: int, end: int, rate: float) -> _Survey | None:
        rhythm = wish.rhythm
        if not rhythm:
            return None
        most = int(min(wish.allowed / (rate * rhythm.typical * self._record_bytes), 1e9))
        marks = self.step("mark", lead=rhythm.lead, period=rhythm.period, start=start, end=end, most=most)
        return self._align(marks) if marks else None

    def _align(self, marks: Marks, every_segment: bool = False) -> _Survey | None:
        aligned = self.step("align", marks=marks, every_segment=every_segment)
        if not aligned:
            return None
        held = [np.flatnonzero(lacking == 0) for lacking in aligned["lacking"]]
        spans = [[int(marked[0]), int(marked[-1])] if len(marked) > 1 else None for marked in held]
        variant = int(spans[0] is None)
        if marks["edge"] and aligned["differing"] and all(spans):
            # The right way to cut leaves the fewest messages with only one end inside.
            sketches = self.step("crossing", spans=spans)
            lone = [0.0] * len(spans) if sketches is None else [crossings(sketch) for sketch in sketches]
            variant = int(lone[1] < 0.7 * lone[0])
            if lone[variant] > max(3 * lone[BY_TIME_ALONE], aligned["ranks"]):
                return None  # the ranks only happen to repeat about equally often, as a master's workers do
        span = spans[variant]
        common = marks["group"] > 0 and (not marks["edge"] or 2 * aligned["following"] >= aligned["ranks"])
        if marks["edge"] and not (span and common):
            return None
        return _Survey(marks, variant, span[0], span[1], common) if span else None

    def _centre(self, wish: Wish, survey: _Survey, cost: Array) -> int:
        """The segment that must be kept, or the first that is not empty for want of a better."""
        filled = np.flatnonzero(cost > 0) if cost.any() else np.arange(1)
        if wish.profile:
            return int(filled[cost[filled].argmin()])
        segment = np.searchsorted(survey.marks["times"][survey.low :], wish.centre, "right") - 1
        return int(filled[np.abs(filled - segment).argmin()])

    def _choose(
        self, wish: Wish, survey: _Survey, segments: Segments, cost: Array, allowed: float
    ) -> slice | None:
        if not wish.profile:
            return choice.around(cost, allowed, self._centre(wish, survey, cost))
        times = survey.marks["times"]
        enough = (
            max(_ENOUGH_TIME, _ENOUGH_ITERATIONS * wish.rhythm.typical) if wish.rhythm else 5 * _ENOUGH_TIME
        )
        longest = int(enough * (len(times) - 1) / max(times[-1] - times[0], 1))
        return choice.closest(segments, wish.profile, cost, allowed, max(longest, 1))

    def _fewer_ranks(self, wish: Wish, ranks: int | None, fraction: float, must: bool) -> int | None:
        """The slowest, one of each kind, and then their neighbours, which are likely on the same hosts."""
        size = self._roster.size
        kinds = kinds_of_rank(self._ask)
        essential = list(dict.fromkeys([*wish.first_ranks, *(kinds if len(kinds) > 1 else [])])) or [0]
        before = size if ranks is None else ranks.bit_count()
        count = max(
            int(before * min(fraction, 0.9)), 1 if must and before <= len(essential) else len(essential)
        )
        if count >= before:
            return None
        near = np.abs(np.arange(size) - essential[0]).argsort(kind="stable")[: count + len(essential)]
        return rank_sets.bits(list(dict.fromkeys([*essential, *near.tolist()]))[:count])

    def _encode(self, survey: _Survey, segments: Segments, edges: Array, ranks: int | None) -> Draft | None:
        zero = self._roster.zero
        encoded = self.step("encode", edges=(edges + survey.low).tolist(), zero=zero, **survey.params(ranks))
        if not encoded:
            return None
        nothing = {"bytes": 0, "files": 0, "records": 0, "events": 0, "start": None, "end": None}
        chunks = [
            encoded["chunks"].get(index, nothing)
            | {"iterations": (high - low) * survey.marks["group"] if survey.whole_iterations else None}
            for index, (low, high) in enumerate(pairwise(edges.tolist()))
        ]
        rows_bytes = sum(chunk["bytes"] - FILE_BYTES * chunk["files"] for chunk in chunks)
        if rows_bytes > FILE_BYTES * sum(chunk["files"] for chunk in chunks):
            self._record_bytes = rows_bytes / sum(chunk["records"] for chunk in chunks)
        return Draft(self._token, chunks, segments.grouped(edges), rank_sets.unpack(encoded["ranks"]), [])


def _chunk_edges(chosen: slice, bytes_per_host: float) -> Array:
    """Several chunks let a region be trimmed later, but each costs a file on every host."""
    count = int(np.clip(bytes_per_host // _CHUNK_BYTES, 1, _MOST_CHUNKS))
    return np.unique(np.linspace(chosen.start, chosen.stop, count + 1).round().astype(int))
