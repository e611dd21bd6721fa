"""Finds the stages in the windows, and follows their iterations."""

import sys
from dataclasses import asdict, replace

import msgspec
import numpy as np

from onlinetrace.model.measured import Stability
from onlinetrace.model.regions import SlowIteration
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.online.schedule import Outlook
from onlinetrace.online.stages import fields
from onlinetrace.online.stages.slowest import SlowCandidate, Slowest
from onlinetrace.online.stages.suspensions import Suspensions
from onlinetrace.online.stages.tracker import Followed, IterationTracker, find_iterations
from onlinetrace.online.windows.history import ClosedWindow
from onlinetrace.online.windows.leaf import GUARD
from onlinetrace.online.windows.root import Windows
from onlinetrace.structure import interval
from onlinetrace.structure.drift import Trend
from onlinetrace.structure.likeness import Requirements
from onlinetrace.structure.pauses import Pause, is_pause
from onlinetrace.structure.snapshot import Snapshot
from onlinetrace.structure.stages import Stages, TrackedStage

# A period found before a stage began is kept if the stage is not yet this many of it long, unless one nearly
# as long is found in the stage.
_PERIODS_TO_SHOW, _NEARLY = 4, 0.7
_CLEARLY_LONGER = 1.5  # a period that is found later replaces the known one only if it is an outer loop
_HINDSIGHT_SEARCHES = 10  # the last is of under 2% of the run
_MOST_LOOPS = 64  # whose trends are remembered


class StageFinder(Feature):
    """Later features read `stages`, `trackers`, `slowest`, and of the latest window `ended`."""

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._windows = run.feature(Windows)
        self.stages = Stages(
            Requirements(**msgspec.structs.asdict(run.job.config.stability)), self._windows.timed
        )
        self.stages.unsettled_since = self._windows.end
        # The key None is for the stretch that has not settled.
        self.trackers: dict[TrackedStage | None, IterationTracker | None] = {}
        self.foreseen: IterationTracker | None = None  # the loop that an earlier reading of a file found
        self.sees_suspensions = True  # not in a file, whose clock leaps over stretches without records
        self.ended: TrackedStage | None = None
        self.slowest = Slowest()
        self._trends: dict[tuple[int, int], Trend] = {}  # by loop, the latest last
        self._suspensions = Suspensions(run.clock())
        self._pooled: Snapshot | None = None
        self._pooled_whole = True
        self._next_search = 0
        # How long each stage was when it was last searched for its period.
        self._searched: dict[TrackedStage, int] = {}

    @property
    def latest(self) -> TrackedStage | None:
        return self.stages.stages[-1] if self.stages.stages else None

    @property
    def tracker(self) -> IterationTracker | None:
        return self.trackers.get(self.stages.current) or self.trackers.get(self.latest)

    def in_hindsight(self) -> IterationTracker | None:
        """The loop of a run that has ended without a stage. With few iterations, it shows too late to found one.

        A loop must have half of the calls that are searched, so a long start-up is left out step by step.
        """
        start, end = self.run.ranks.zero or 0, self.run.now
        for _ in range(0 if self.stages.stages else _HINDSIGHT_SEARCHES):
            start += (end - start) // 3
            if tracker := find_iterations(self.run.tree, start, end, thorough=True):
                return tracker
        return None

    def between_windows(self) -> None:
        self._suspensions.note_awake(self.run.clock())

    def on_window(self) -> None:
        self._suspensions.note_awake(self.run.clock())
        window, now, before = self._windows.closed, self.run.now, self.latest
        self.ended = None
        if not window:
            self.run.schedule.note_silence()
            self._tell_schedule()
            return
        tracker = self.trackers.get(before) if before else None
        timed_before = (tracker.iterations, tracker.time) if tracker else (0, 0)
        self._follow(window)
        self._push(window)
        if tracker and self.latest is not before:
            tracker.end_stage()
        elif tracker and self.stages.current:
            tracker.sure = timed_before
        self.run.schedule.note_signs(window.signs, stage_goes_on=self.stages.current is not None)
        if self.latest and self.latest is not before:
            self.ended = before
            self._begin(self.latest, before)
            self._follow(window)
            self._review_slowest(self.latest, before)
            if tracker := self.trackers[self.latest]:
                tracker.sure = tracker.iterations, tracker.time
        elif self.stages.is_slow_to_settle and now >= self._next_search:
            # A period longer than the window is the commonest reason for not settling.
            since = self.stages.unsettled_since
            self.trackers[None] = self._find(since, now, thorough=False)
            self._next_search = now + (now - since) // 3
        if self.run.last or self.stages.current:
            self.slowest.confirm(sys.maxsize if self.run.last else window.snapshot.start)
        self._tell_schedule()

    def report(self, into: Documents) -> None:
        run, stages, report = self.run, self.stages, into.report
        report.stages = [
            fields.stage_entry(stage, stages, self.trackers.get(stage), run) for stage in stages.stages
        ]
        report.slow_iterations = [
            SlowIteration(*worst.slow.in_seconds(run.ranks)) for worst in self.slowest.worst
        ]
        report.stability = Stability(**asdict(stages.current.needs if stages.current else stages.needs))
        into.detail.behaviours = list(map(fields.behaviour_entry, stages.behaviours))
        report.warn(*fields.notices(stages, list(self._trends.values()), run))

    def search_again(self, stage: TrackedStage) -> None:
        """The first windows may have been too short to show the outer period. Searches get rarer."""
        if 3 * self._searched.get(stage, 0) >= stage.end - stage.start:
            return
        self._searched[stage] = stage.end - stage.start
        new, known = self._find(stage.start, stage.end, thorough=True), self.trackers[stage]
        if new and (not known or new.typical > _CLEARLY_LONGER * known.typical):
            new.followed_to = new.look_back_to = stage.end
            self.trackers[stage] = new
            self._tell_schedule()

    def _find(self, start: int, end: int, thorough: bool) -> IterationTracker | None:
        """A loop's trend goes on through its stages, since drift may itself end a stage."""
        with self.run.overhead.meter("search"):
            tracker, trends = find_iterations(self.run.tree, start, end, thorough), self._trends
        tracker = replace(self.foreseen, followed_to=start) if self.foreseen else tracker
        if tracker:
            tracker.trend = trends[tracker.loop] = trends.pop(tracker.loop, tracker.trend)
        if len(trends) > _MOST_LOOPS:
            del trends[min(trends, key=lambda loop: bool(trends[loop].drifts))]
        return tracker

    def _push(self, window: ClosedWindow) -> None:
        """Windows that are short, or that hold a part of an iteration, are judged together."""
        stages = self.stages
        stages.timed = self._windows.timed
        if self.foreseen:
            stages.start_up_until = self.foreseen.followed_to
            if self.run.last:  # beside so few iterations, even a brief shut-down would distort their stage
                stages.finish(None)
                return
        self._pooled_whole = window.whole and (self._pooled_whole or not self._pooled)
        tracker = self.trackers.get(stages.current)
        snapshot = replace(window.snapshot, period=tracker.typical if tracker else 0)
        pooled = self._pooled = self._pooled + snapshot if self._pooled else snapshot
        period = tracker.typical / 1e9 if tracker else None
        if interval.is_enough((pooled.end - pooled.start) / 1e9, period, self.run.job.config.interval):
            telling = self._pooled_whole and (period is not None or not pooled.is_coarse)
            rationed = not self.run.overhead.lends("window")
            stages.push(pooled, telling, rationed and not self.run.job.config.interval)
            self._pooled = None
        if self.run.last:
            stages.finish(self._pooled)
            self._pooled = None

    def _begin(self, stage: TrackedStage, before: TrackedStage | None) -> None:
        start, now, earlier = stage.reference.start, self.run.now, self.trackers.get(None)
        in_stage = self._find(start, now, thorough=False)
        longer = (
            earlier
            and _PERIODS_TO_SHOW * earlier.typical > now - start
            and not (in_stage and in_stage.typical >= _NEARLY * earlier.typical)
        )
        tracker = earlier if longer else in_stage
        since = start if before and not self.stages.drifting else stage.start
        self.trackers = {known: self.trackers.get(known) for known in self.stages.stages}
        self.trackers[stage] = tracker and replace(
            tracker, followed_to=since, iterations=0, time=0, look_back_to=self.stages.unsettled_since
        )
        self._searched = {}

    def _review_slowest(self, stage: TrackedStage, before: TrackedStage | None) -> None:
        trackers = self.trackers[stage], self.trackers.get(before) if before else None
        alarming = max((tracker.alarming for tracker in trackers if tracker), default=0)
        self.slowest.review(before.end if before else 0, self.stages.unsettled_since, stage, alarming)

    def _follow(self, window: ClosedWindow) -> None:
        """Finds what the stages must know before they judge the window: pauses, and drift."""
        run, stage = self.run, self.latest
        tracker = self.trackers.get(stage) if stage else None
        followed = tracker.follow(run.tree, run.now) if tracker else Followed()
        unsettled = None if self.stages.current else self.trackers.get(None)
        if unsettled and not (tracker and tracker.loop == unsettled.loop):
            unsettled.follow(run.tree, run.now, looks_out=False)
        self.stages.drifting = bool((leading := unsettled or tracker) and leading.trend.drifts)
        if followed.partial:
            run.overhead.skipped.add("iterations")
        if followed.stopped:
            self._suspensions.note_stopped_rank(run.now)
        bursts = []
        for start, end, edge in window.longest:
            self._note_pause(
                start, end, max(self._usual_burst(edge, end - start), tracker.typical if tracker else 0)
            )
            if stage and np.any(stage.reference.edges["key"] == edge):
                bursts.append((start, end))
        if not (stage and tracker):
            return
        self._windows.history.set_iteration_time(followed.seconds)
        for slow in followed.slowest:
            if self._note_pause(slow.start, slow.end, slow.typical):
                tracker.leave_out(slow)
        iterations = [slow for slow in followed.slowest if not self._is_ours(slow.start, slow.end, tracker)]
        bursts = [burst for burst in bursts if not self._is_ours(*burst, tracker)]
        for slow in tracker.outliers(iterations, bursts, run.last):
            if not (self.stages.pauses.was_suspended(slow.start, slow.end) or run.ranks.in_trouble):
                self.slowest.add(SlowCandidate(slow, stage, tracker))

    def _is_ours(self, start: int, end: int, tracker: IterationTracker) -> bool:
        """Whether it would be no outlier without our own work."""
        return end - start - self.run.overhead.delay(start, end) <= tracker.alarming

    def _usual_burst(self, edge: int, length: int) -> float:
        """The mean of the others between its two sites. A burst that is the only one there is as usual."""
        assert self._windows.total
        edges = self._windows.total.edges
        same = edges[edges["key"] == edge]
        others = int(same["count"].sum()) - 1
        return max(float(same["burst"].sum()) - length, 0) / others if others > 0 else length

    def _note_pause(self, start: int, end: int, usual: float) -> bool:
        """True if it was a suspension."""
        suspended = self.sees_suspensions and self._suspensions.explain(start, end, usual)
        if suspended or is_pause(end - start, usual):
            self.stages.pause(Pause(start + int(usual / 2), end - int(usual / 2), suspended))
        return suspended

    def _tell_schedule(self) -> None:
        run, stages, stage = self.run, self.stages, self.stages.current
        tracker = self.trackers.get(stage) if stage else None
        outlook = Outlook(
            is_settled=stage is not None,
            age=(self._windows.end - (stage.leg.start if stage else stages.unsettled_since)) / 1e9,
            period=self.tracker.typical / 1e9 if self.tracker else None,
            lead=tracker.lead if tracker else None,
            has_just_changed=stages.has_just_changed,
            is_gradual=stages.drifting or stages.wavering,
            has_suspects=bool(tracker and tracker.suspects),
        )
        was_guarded = run.schedule.is_guarded
        run.schedule.note_outlook(outlook)
        if run.schedule.is_guarded and not was_guarded and not run.last:
            run.tree.ask(GUARD, run.schedule.orders)  # at once, since the next window may already be long


FEATURE = StageFinder
