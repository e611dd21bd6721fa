"""Cuts the run into stages as snapshots arrive, and recognises behaviours that return."""

from collections import deque
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import add
from typing import NamedTuple

from onlinetrace.structure.behaviours import MOST_BANDS, Band, Behaviour
from onlinetrace.structure.likeness import Likeness, Requirements, is_mixture, progress
from onlinetrace.structure.pauses import Pause, Pauses
from onlinetrace.structure.snapshot import Snapshot

MOST_BEHAVIOURS = 32
MOST_STAGES = 256  # beyond that, only the latest two are listed
MOST_RELAXED = 3
PATIENCE = 8  # snapshots that fail to settle before the requirements are relaxed a step
# A reference stops learning at this many nanoseconds, so that a slow change leaves it in the end.
_REFERENCE_TIME = 4e9
_LONGEST_TRANSITION = 2  # snapshots that may hold the end of one stage and the start of the next
_PURE = 0.04  # a window with more of another stage than this is in neither's profile


class Leg(NamedTuple):
    """The time that a stage stayed in one band."""

    band: Band
    start: int
    end: int


@dataclass(eq=False)
class TrackedStage:
    behaviour: Behaviour
    band: Band  # the one that it is in, or ended in
    reference: Snapshot
    needs: Requirements
    start: int
    end: int
    first: int  # window numbers
    last: int
    change: Likeness | None
    speed_only: bool
    band_since: int | None = None  # None while it is in its first band
    undo: tuple[Snapshot, Snapshot] | None = None  # its last snapshot, and the band's total without it
    left: deque[Leg] = field(default_factory=lambda: deque(maxlen=MOST_BANDS))  # its reader empties it

    @property
    def leg(self) -> Leg:
        return Leg(self.band, self.band_since or self.start, self.end)


class Stages:
    """`current` is the stage that the latest snapshot belongs to, or None while things are unsettled.

    Pauses and `drifting` are told from outside, before the snapshot is pushed.
    """

    def __init__(self, needs: Requirements, timed: bool) -> None:
        self.stages: list[TrackedStage] = []
        self.behaviours: list[Behaviour] = []
        self.current: TrackedStage | None = None
        self.needs = self._configured = needs
        self.unsettled_since = 0
        self.overflowed = False
        self.speeds: list[float] = []  # the fastest and slowest of stages with no sign of other work
        self.pauses = Pauses()
        self.drifting = False  # then a snapshot need only be like the one before it
        self.wavering = False  # the last snapshot went on with its stage only because it may be noise
        self.timed = timed
        self._pending: list[Snapshot] = []  # those since the last stage
        self._unlearnt: Snapshot | None = None  # the latest, if it may yet join the reference
        # Where that is known. Failing to settle before it is no reason to ask for less.
        self.start_up_until = 0
        self._failures = 0  # telling snapshots since the last stage
        self._evidence = 0  # the latest of those, in a row

    @property
    def is_slow_to_settle(self) -> bool:
        """There is no stage yet, or the snapshots since the last are no fair mix, or enough to have begun one."""
        failing = len(self._pending) >= self.needs.in_a_row or not self._evidence
        return not self.current and (failing or not self.stages)

    @property
    def has_just_changed(self) -> bool:
        """Too few snapshots have followed a stage for the next to have begun."""
        return bool(self.stages) and len(self._pending) < self.needs.in_a_row + _LONGEST_TRANSITION

    def push(self, snapshot: Snapshot, telling: bool = True, rationed: bool = False) -> None:
        """A snapshot that is not `telling` may continue a stage, but is no evidence for a new one.

        While snapshots are `rationed`, a stage could be over before it has had enough in a row.
        """
        if self._continues(snapshot):
            return
        if self.current:
            self.unsettled_since = snapshot.start
        self.current = self._unlearnt = None
        if self._pending and not snapshot.time:  # however long nothing happens, it is one hiccup
            snapshot = self._pending.pop() + snapshot
            telling = False
        self._pending = [*self._pending[-self._configured.in_a_row - PATIENCE :], snapshot]
        telling = telling and snapshot.time > 0 and not self._holds_pause(snapshot)
        self._evidence = self._evidence + 1 if telling else 0
        if not telling:
            return
        self._failures = self._failures + 1 if snapshot.start >= self.start_up_until else 1
        if self._failures % (PATIENCE + self._configured.in_a_row) == 0 and self.needs.relaxed < MOST_RELAXED:
            self.needs = self.needs.relax()
        run = self._pending[-self.needs.in_a_row :]
        if self._evidence < self.needs.in_a_row or not self._settled(run):
            if rationed and not self.drifting:
                self._begin_with_few(least_time=0)
            return
        if self.drifting:
            self._begin_drifting()
        else:
            self._begin(run, self._pending[: -len(run)])

    def pause(self, pause: Pause) -> None:
        """A pause is known when it is over, so its beginning may have been counted already."""
        self.pauses.add(pause)
        if self.stages and (stage := self.stages[-1]).undo and self._holds_pause(stage.undo[0]):
            last, stage.band.total = stage.undo
            stage.band.time -= last.end - last.start
            self._extend(stage, last)

    def finish(self, tail: Snapshot | None) -> None:
        """`tail` is too short to found a stage. What does not continue the last one is shut-down."""
        self._begin_with_few(_REFERENCE_TIME)
        if not (tail and self._continues(tail)):
            self._go_on([*self._pending, *([tail] if tail else [])])

    def _begin_with_few(self, least_time: float) -> None:
        """Long windows leave a stage too few snapshots. Then two that match will do, or one of known work."""
        run = self._pending[-min(self._evidence, 2) :] if self._evidence else []
        run = run if len(run) == 2 and self._settled(run) else run[-1:]
        if run and run[-1].end - run[0].start >= least_time and (len(run) == 2 or self._nearest(run[0])):
            self._begin(run, self._pending[: -len(run)])

    def _go_on(self, last: list[Snapshot]) -> None:
        """Hiccups at the end have no snapshot after them to show that the stage went on. Its own bursts do."""
        for snapshot in last if self.stages else ():
            stage = self.stages[-1]
            share = self._compare(stage.reference, snapshot, stage.needs).goes_on
            if not share or snapshot.first != stage.last + 1:
                return
            if snapshot is last[-1]:  # what is unlike the stage may be the shut-down
                length = int(share * (snapshot.end - snapshot.start))
                stage.band.time += max(length - self.pauses.time(snapshot.start, snapshot.start + length), 0)
                stage.end += length
            else:
                self._extend(stage, snapshot)

    def _compare(self, before: Snapshot, after: Snapshot, needs: Requirements | None = None) -> Likeness:
        return Likeness(before, after, needs or self.needs, self.timed)

    def _holds_pause(self, snapshot: Snapshot) -> bool:
        return bool(self.pauses.within(snapshot.start, snapshot.end))

    def _continues(self, snapshot: Snapshot) -> bool:
        """Extends the last stage if the snapshot is like it, over any hiccup that lay between."""
        waiting = [*self._pending, snapshot]
        if not self.stages or waiting[0].first != self.stages[-1].last + 1:
            return False
        stage = self.stages[-1]
        comparison = self._compare(stage.reference, snapshot, stage.needs)
        if not comparison.same_stage:
            return False
        for part in self._pending:
            self._extend(stage, part)
        if self._holds_pause(snapshot):
            self._extend(stage, snapshot)
        else:
            self._learn(stage, snapshot, comparison)
            self._advance(stage, snapshot)
        self._settle(stage)
        return True

    def _learn(self, stage: TrackedStage, snapshot: Snapshot, comparison: Likeness) -> None:
        """A snapshot may end with the beginning of another stage, so it is learnt from once the next is alike too."""
        self.wavering = not comparison.equivalent
        earlier, self._unlearnt = self._unlearnt, snapshot if comparison.equivalent else None
        if self.drifting:
            stage.reference = snapshot
        elif not comparison.equivalent:
            self.speeds = [min([comparison.speed, 0, *self.speeds]), max([comparison.speed, 0, *self.speeds])]
        elif earlier and stage.reference.end - stage.reference.start < _REFERENCE_TIME:
            founder = stage.behaviour.reference is stage.reference
            stage.reference += earlier
            if founder:
                stage.behaviour.reference = stage.reference

    def _advance(self, stage: TrackedStage, snapshot: Snapshot) -> None:
        """Adds an ordinary snapshot at the stage's end."""
        leg, total = stage.leg, stage.band.total
        stage.band = stage.behaviour.add(snapshot, stage.band, self.drifting)
        stage.end, stage.last, stage.undo = snapshot.end, snapshot.last, (snapshot, total)
        if stage.band is not leg.band:
            stage.band_since, stage.undo = snapshot.start, None
            stage.left.append(leg)

    def _extend(self, stage: TrackedStage, snapshot: Snapshot) -> None:
        """Adds a snapshot at either end that says nothing of the stage's pace."""
        stage.start, stage.end = min(stage.start, snapshot.start), max(stage.end, snapshot.end)
        stage.first, stage.last = min(stage.first, snapshot.first), max(stage.last, snapshot.last)
        stage.undo = None
        stage.behaviour.add_irregular(snapshot, stage.band, self.pauses)

    def _settled(self, run: list[Snapshot]) -> bool:
        pairs = [*pairwise(run), *([] if self.drifting else [(run[0], run[-1])])]
        return all(part.time for part in run) and all(self._compare(*pair).equivalent for pair in pairs)

    def _begin_drifting(self) -> None:
        """Begins as far back as each snapshot is like the next, and follows the drift from there."""
        pending = self._pending
        first = len(pending) - self.needs.in_a_row
        while first > max(len(pending) - self._evidence, 0) and self._settled(pending[first - 1 : first + 1]):
            first -= 1
        self._begin(pending[first : first + 2], pending[:first])
        for part in pending[first + 2 :]:
            self._continues(part)

    def _begin(self, run: list[Snapshot], before: list[Snapshot]) -> None:
        # The first of the run may still hold a little of what came before.
        before, run = ([*before, run[0]], run[1:]) if len(run) > 1 else (before, run)
        reference = reduce(add, run)
        behaviour = self._behaviour_of(reference)
        if not behaviour:
            self.overflowed, self._pending, self._evidence = True, [], 0
            return
        band = behaviour.add(reference, None, self.drifting)
        previous = self.stages[-1] if self.stages else None
        change = self._compare(previous.reference, reference) if previous else None
        speed_only = bool(previous and previous.behaviour is behaviour and change and not change.same_stage)
        span = (reference.start, reference.end, reference.first, reference.last)
        stage = TrackedStage(behaviour, band, reference, self.needs, *span, change, speed_only)
        while before and self._compare(reference, before[-1]).same_stage:
            if previous and progress(previous.reference, reference, before[-1]) < 1 - _PURE:
                break
            self._extend(stage, before.pop())
        adjoining = previous and (before[0].first if before else stage.first) == previous.last + 1
        if previous and adjoining and self._is_transition(previous.reference, reference, before):
            self._place_boundary(previous, stage, before)
        if len(self.stages) == MOST_STAGES:
            self.overflowed = True
            del self.stages[-2]
        self.stages.append(stage)
        self.wavering = False
        self._settle(stage)

    def _is_transition(self, old: Snapshot, new: Snapshot, between: list[Snapshot]) -> bool:
        """A long window, or many, could hide a third stage. So their calls must be those of the two."""
        many = len(between) > _LONGEST_TRANSITION
        if many and not self._compare(old, new).traffic_changed:
            return False  # only their times could say which of the two they belong to
        doubtful = (part for part in between if many or part.end - part.start > _REFERENCE_TIME)
        return all(is_mixture(old, new, part, self._configured.tolerance) for part in doubtful)

    def _nearest(self, reference: Snapshot) -> Behaviour | None:
        """Of those with the same work."""
        comparisons = {known: self._compare(known.reference, reference) for known in self.behaviours}
        alike = [known for known, comparison in comparisons.items() if comparison.same_work]
        return min(alike, key=lambda known: comparisons[known].distance, default=None)

    def _behaviour_of(self, reference: Snapshot) -> Behaviour | None:
        """A known one, or a new one if there is room."""
        if known := self._nearest(reference):
            return known
        if len(self.behaviours) == MOST_BEHAVIOURS:
            return None
        self.behaviours.append(Behaviour(len(self.behaviours) + 1, reference))
        return self.behaviours[-1]

    def _settle(self, stage: TrackedStage) -> None:
        self.current, self.needs = stage, self._configured
        self._pending, self._failures, self._evidence = [], 0, 0

    def _place_boundary(self, old: TrackedStage, new: TrackedStage, mixed: list[Snapshot]) -> None:
        """Shares out the time of the windows that hold the end of one stage and the start of the next."""
        if old.undo and progress(old.reference, new.reference, old.undo[0]) > _PURE:
            last, total = old.undo
            if old.behaviour is not new.behaviour:
                old.band.total, old.end, old.last = total, last.start, last.first - 1
                old.band.time -= last.end - last.start
                mixed = [last, *mixed]
        shares = [1 - progress(old.reference, new.reference, snapshot) for snapshot in mixed]
        boundary = old.end + int(
            sum(share * (part.end - part.start) for share, part in zip(shares, mixed, strict=True))
        )
        old.band.time += boundary - old.end - self.pauses.time(old.end, boundary)
        new.band.time += new.start - boundary - self.pauses.time(boundary, new.start)
        old.end = new.start = boundary
