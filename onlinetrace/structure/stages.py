"""Cuts the run into stages as snapshots arrive, and recognises behaviours that return."""

from dataclasses import dataclass
from functools import reduce
from operator import add

from onlinetrace.structure.likeness import Comparison, Requirements
from onlinetrace.structure.snapshot import Snapshot

MOST_BEHAVIOURS = 32
MOST_STAGES = 256
MOST_RELAXED = 3
PATIENCE = 8  # snapshots that fail to settle before the requirements are relaxed a step
# A reference stops learning after this many snapshots, so that slow drift leaves it in the end.
_REFERENCE_SNAPSHOTS = 8
_LONGEST_TRANSITION = 2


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
    snapshots: int


class Stages:
    """`current` is the stage that the latest snapshot belongs to, or None while things are unsettled."""

    def __init__(self, needs: Requirements, timed: bool) -> None:
        self.stages: list[Stage] = []
        self.behaviours: list[Behaviour] = []
        self.current: Stage | None = None
        self.needs = self._configured = needs
        self.unsettled_since = 0
        self.overflowed = False
        self.speeds: list[float] = []  # the fastest and slowest that a stage ran at with no sign of other work
        self._timed = timed
        self._pending: list[Snapshot] = []
        self._failures = 0

    def push(self, snapshot: Snapshot) -> None:
        if self._continues(snapshot):
            return
        if self.current:
            self.unsettled_since = snapshot.start
        self.current = None
        self._pending = [*self._pending[-self._configured.in_a_row - PATIENCE :], snapshot]
        self._failures += 1
        if self._failures % (PATIENCE + self._configured.in_a_row) == 0 and self.needs.relaxed < MOST_RELAXED:
            self.needs = self.needs.relax()
        run = self._pending[-self.needs.in_a_row :]
        if len(run) == self.needs.in_a_row and self._settled(run):
            self._begin(reduce(add, run), self._pending[: -len(run)], len(run))

    def finish(self, tail: Snapshot | None) -> None:
        """`tail` is too short to found a stage. What does not continue the last one is shut-down."""
        if tail:
            self._continues(tail)

    def _compare(self, before: Snapshot, after: Snapshot, needs: Requirements | None = None) -> Comparison:
        return Comparison(before, after, needs or self.needs, self._timed)

    def _adjoins(self, snapshots: list[Snapshot]) -> bool:
        return bool(self.stages) and snapshots[0].first == self.stages[-1].last + 1

    def _continues(self, snapshot: Snapshot) -> bool:
        """Extends the last stage if the snapshot is like it, over any hiccup that lay between."""
        waiting = [*self._pending, snapshot]
        if not self._adjoins(waiting):
            return False
        stage = self.stages[-1]
        comparison = self._compare(stage.reference, snapshot, stage.needs)
        if not comparison.same_stage:
            return False
        if not comparison.equivalent:
            self.speeds = [min([comparison.speed, 0, *self.speeds]), max([comparison.speed, 0, *self.speeds])]
        elif stage.snapshots < _REFERENCE_SNAPSHOTS:
            founder = stage.behaviour.reference is stage.reference
            stage.reference += snapshot
            if founder:
                stage.behaviour.reference = stage.reference
        stage.snapshots += 1
        for part in waiting:
            _extend(stage, part)
        self._settle(stage)
        return True

    def _settled(self, run: list[Snapshot]) -> bool:
        pairs = [*zip(run, run[1:], strict=False), (run[0], run[-1])]
        return all(part.time for part in run) and all(self._compare(*pair).equivalent for pair in pairs)

    def _begin(self, reference: Snapshot, before: list[Snapshot], snapshots: int) -> None:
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
        stage = Stage(behaviour, reference, self.needs, *span, change, speed_only, snapshots)
        while before and self._compare(reference, before[-1]).same_stage:
            _extend(stage, before.pop())
        if previous and before and self._adjoins(before) and len(before) <= _LONGEST_TRANSITION:
            self._share_out(before, previous, stage)
        self.stages.append(stage)
        self._settle(stage)

    def _share_out(self, mixed: list[Snapshot], old: Stage, new: Stage) -> None:
        """Windows that hold the end of one stage and the start of the next go to the nearer."""
        while mixed:
            to_old, to_new = (self._compare(stage.reference, mixed[0]).distance for stage in (old, new))
            if to_new < to_old:
                break
            _extend(old, mixed.pop(0))
        for snapshot in mixed:
            _extend(new, snapshot)

    def _settle(self, stage: Stage) -> None:
        self.current, self.needs = stage, self._configured
        self._pending, self._failures = [], 0


def _extend(stage: Stage, snapshot: Snapshot) -> None:
    stage.start, stage.end = min(stage.start, snapshot.start), max(stage.end, snapshot.end)
    stage.first, stage.last = min(stage.first, snapshot.first), max(stage.last, snapshot.last)
    stage.behaviour.total += snapshot
    stage.behaviour.time += snapshot.end - snapshot.start
