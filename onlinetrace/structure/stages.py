"""Cuts the run into stages as snapshots arrive, and recognises behaviours that return."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

from onlinetrace.structure.likeness import Comparison, Requirements, progress
from onlinetrace.structure.snapshot import Snapshot

MOST_BEHAVIOURS = 32
MOST_STAGES = 256
MOST_RELAXED = 3
PATIENCE = 8  # snapshots that fail to settle before the requirements are relaxed a step
# A reference stops learning at this many nanoseconds, so that slow drift leaves it in the end.
_REFERENCE_TIME = 4e9
_LONGEST_TRANSITION = 2
_PURE = 0.04  # a window with more of another stage than this is in neither's profile


@dataclass(eq=False)
class Behaviour:
    id: int
    reference: Snapshot
    total: Snapshot  # all of its stages
    time: int


@dataclass(eq=False)
class Stage:
    behaviour: Behaviour
    reference: Snapshot
    needs: Requirements
    start: int
    end: int
    first: int  # window numbers
    last: int
    change: Comparison | None
    speed_only: bool
    undo: tuple[Snapshot, Snapshot] | None = None  # its last snapshot, and the behaviour's total without it


class Stages:
    """`current` is the stage that the latest snapshot belongs to, or None while things are unsettled."""

    def __init__(self, needs: Requirements, timed: bool) -> None:
        self.stages: list[Stage] = []
        self.behaviours: list[Behaviour] = []
        self.current: Stage | None = None
        self.needs = self._configured = needs
        self.unsettled_since = 0
        self.overflowed = False
        self.speeds: list[
            float
        ] = []  # the fastest and slowest that a stage ran at with no sign of other work
        self._timed = timed
        self._pending: list[Snapshot] = []
        self._failures = self._evidence = 0

    def push(self, snapshot: Snapshot, telling: bool = True) -> None:
        """A snapshot that is not `telling` may continue a stage, but is no evidence for a new one."""
        if self._continues(snapshot):
            return
        if self.current:
            self.unsettled_since = snapshot.start
        self.current = None
        self._pending = [*self._pending[-self._configured.in_a_row - PATIENCE :], snapshot]
        self._evidence = self._evidence + 1 if telling else 0
        if not telling:
            return
        self._failures += 1
        if self._failures % (PATIENCE + self._configured.in_a_row) == 0 and self.needs.relaxed < MOST_RELAXED:
            self.needs = self.needs.relax()
        run = self._pending[-self.needs.in_a_row :]
        if self._evidence >= self.needs.in_a_row and self._settled(run):
            self._begin(run, self._pending[: -len(run)])

    def finish(self, tail: Snapshot | None) -> None:
        """`tail` is too short to found a stage. What does not continue the last one is shut-down."""
        if tail:
            self._continues(tail)

    def _compare(self, before: Snapshot, after: Snapshot, needs: Requirements | None = None) -> Comparison:
        return Comparison(before, after, needs or self.needs, self._timed)

    def _continues(self, snapshot: Snapshot) -> bool:
        """Extends the last stage if the snapshot is like it, over any hiccup that lay between."""
        waiting = [*self._pending, snapshot]
        if not self.stages or waiting[0].first != self.stages[-1].last + 1:
            return False
        stage = self.stages[-1]
        comparison = self._compare(stage.reference, snapshot, stage.needs)
        if not comparison.same_stage:
            return False
        if not comparison.equivalent:
            self.speeds = [min([comparison.speed, 0, *self.speeds]), max([comparison.speed, 0, *self.speeds])]
        elif stage.reference.end - stage.reference.start < _REFERENCE_TIME:
            founder = stage.behaviour.reference is stage.reference
            stage.reference += snapshot
            if founder:
                stage.behaviour.reference = stage.reference
        for part in waiting:
            _extend(stage, part)
        self._settle(stage)
        return True

    def _settled(self, run: list[Snapshot]) -> bool:
        pairs = [*pairwise(run), (run[0], run[-1])]
        return all(part.time for part in run) and all(self._compare(*pair).equivalent for pair in pairs)

    def _begin(self, run: list[Snapshot], before: list[Snapshot]) -> None:
        # The first of the run may still hold a little of what came before.
        before, run = ([*before, run[0]], run[1:]) if len(run) > 1 else (before, run)
        reference = reduce(add, run)
        comparisons = {known: self._compare(known.reference, reference) for known in self.behaviours}
        alike = [known for known, comparison in comparisons.items() if comparison.same_work]
        if len(self.stages) == MOST_STAGES or (not alike and len(self.behaviours) == MOST_BEHAVIOURS):
            self.overflowed = True
            return
        if alike:
            behaviour = min(alike, key=lambda known: comparisons[known].distance)
            behaviour.total += reference
        else:
            behaviour = Behaviour(len(self.behaviours) + 1, reference, reference, 0)
            self.behaviours.append(behaviour)
        behaviour.time += reference.end - reference.start
        previous = self.stages[-1] if self.stages else None
        change = self._compare(previous.reference, reference) if previous else None
        speed_only = bool(previous and previous.behaviour is behaviour and change and not change.same_stage)
        span = (reference.start, reference.end, reference.first, reference.last)
        stage = Stage(behaviour, reference, self.needs, *span, change, speed_only)
        while before and self._compare(reference, before[-1]).same_stage:
            if previous and progress(previous.reference, reference, before[-1]) < 1 - _PURE:
                break
            _extend(stage, before.pop())
        adjoining = previous and (before[0].first if before else stage.first) == previous.last + 1
        if previous and adjoining and len(before) <= _LONGEST_TRANSITION:
            _place_boundary(previous, stage, before)
        self.stages.append(stage)
        stage.undo = None
        self._settle(stage)

    def _settle(self, stage: Stage) -> None:
        self.current, self.needs = stage, self._configured
        self._pending, self._failures, self._evidence = [], 0, 0


def _extend(stage: Stage, snapshot: Snapshot) -> None:
    stage.start, stage.end = min(stage.start, snapshot.start), max(stage.end, snapshot.end)
    stage.first, stage.last = min(stage.first, snapshot.first), max(stage.last, snapshot.last)
    stage.undo = snapshot, stage.behaviour.total
    stage.behaviour.total += snapshot
    stage.behaviour.time += snapshot.end - snapshot.start


def _place_boundary(old: Stage, new: Stage, mixed: list[Snapshot]) -> None:
    """Shares out the time of the windows that hold the end of one stage and the start of the next."""
    if old.undo and progress(old.reference, new.reference, old.undo[0]) > _PURE:
        last, total = old.undo
        if old.behaviour is not new.behaviour:
            old.behaviour.total, old.end, old.last = total, last.start, last.first - 1
            old.behaviour.time -= last.end - last.start
            mixed = [last, *mixed]
    shares = [1 - progress(old.reference, new.reference, snapshot) for snapshot in mixed]
    boundary = old.end + int(
        sum(share * (part.end - part.start) for share, part in zip(shares, mixed, strict=True))
    )
    old.behaviour.time += boundary - old.end
    new.behaviour.time += new.start - boundary
    old.end = new.start = boundary
