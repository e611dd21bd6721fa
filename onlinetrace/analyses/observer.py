"""Joins windows, stages and regions: what the front-end does each time that it looks at the job."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from onlinetrace.analyses.history import History
from onlinetrace.analyses.regions.cutter import Cutter
from onlinetrace.analyses.regions.full_trace import FullTrace
from onlinetrace.analyses.regions.keeper import Keeper
from onlinetrace.analyses.regions.outliers import Outliers
from onlinetrace.analyses.regions.representatives import Representatives
from onlinetrace.analyses.regions.shelf import Shelf
from onlinetrace.analyses.rhythm import Rhythm, Slow, find_rhythm
from onlinetrace.analyses.roster import Ask, Roster, Sites
from onlinetrace.analyses.window_root import ClosedWindow, Windows
from onlinetrace.arrays import run_starts
from onlinetrace.config import Config
from onlinetrace.store.layout import Json
from onlinetrace.store.ledger import Ledger
from onlinetrace.structure import interval
from onlinetrace.structure.likeness import Requirements
from onlinetrace.structure.snapshot import Snapshot
from onlinetrace.structure.stages import Stage, Stages

_POOR_ERROR = 0.01
_SAVING_WINDOWS = 4
_CHECK_EVERY = 0.45e9
_MOST_FALSE_ALARMS = 4


class Observer:
    def __init__(
        self, ask: Ask, config: Config, roster: Roster, run: Path, announce: Callable[[Json], None]
    ) -> None:
        self.config, self.roster = config, roster
        self.sites = Sites(ask)
        self.windows = Windows(ask, config, roster, self.sites)
        self.stages = Stages(Requirements(**config.stability.model_dump()), self.windows.timed)
        self.ledger = Ledger(run, config.budget)
        cutter = Cutter(ask, roster)
        self.shelf = Shelf(self.ledger, cutter, roster, lambda: self.windows.total)
        self.keeper = Keeper(self.shelf, cutter, roster, announce)
        self.representatives = Representatives(self.keeper)
        self.outliers = Outliers(self.keeper, self.sites)
        self.full_trace = FullTrace(self.keeper, self.ledger)
        self.history = History(roster)
        self.rhythms: dict[Stage | None, Rhythm | None] = {}  # None: the stretch that has not settled
        self.loads: dict[Stage | None, Json] = {}  # None: the whole run
        self.sums: Json = {}  # the hosts' latest answer to the step `load`
        self._ask = ask
        self._pooled: Snapshot | None = None
        self._next_search = 0
        self._searched: dict[Stage, int] = {}  # how long each stage was when last searched for its period
        self._saved_windows = 0
        self._false_alarms = 0.0
        self._cut_short = False
        self.stages.unsettled_since = self.windows.end

    @property
    def rhythm(self) -> Rhythm | None:
        return self.rhythms.get(self.stages.current) or self.rhythms.get(self._last_stage)

    @property
    def interval(self) -> float:
        """Seconds from the end of the last window to the end of the next."""
        stages = self.stages
        since = stages.current.start if stages.current else stages.unsettled_since
        period = self.rhythm.typical / 1e9 if self.rhythm else None
        if self._cut_short:
            # A change may be too late in its window to show there, so the next one is a quick check.
            pace = 0.0
        elif self._has_tripwire:
            pace = interval.GUARDED
        else:
            pace = interval.SETTLED if stages.current else interval.UNSETTLED
        return self.config.interval or interval.automatic((self.windows.end - since) / 1e9, pace, period)

    @property
    def _last_stage(self) -> Stage | None:
        return self.stages.stages[-1] if self.stages.stages else None

    def look(self, now: int, last: bool = False) -> None:
        """Closes a window, and keeps whatever it shows to be worth keeping."""
        before, full = self._last_stage, self.config.full
        early = now - self.windows.end < 0.8e9 * self.interval
        window = self.windows.close(now, self._orders())
        if not window:
            return
        self._push(window.snapshot, last)
        self._cut_short = early
        self._false_alarms = max(self._false_alarms + (1 if early and self.stages.current else -0.25), 0)
        stage = self._last_stage
        self._gather_loads()
        if stage is not before and stage:
            self._begin(stage, before, now)
        elif not self.stages.current and now >= self._next_search:
            # A period longer than the window is the commonest reason for not settling.
            self.rhythms[None] = find_rhythm(self._ask, self.stages.unsettled_since, now, thorough=False)
            self._next_search = now + (now - self.stages.unsettled_since) // 3
        self.history.add(window, self._follow(window, now))
        if full:
            self.full_trace.extend(now)
        elif stage and (self.stages.current or last):
            self._represent(stage, now, closing=last)
        elif not stage and self.representatives.is_due(None, now, last):
            self.representatives.improve(None, self.roster.zero or 0, now, self.rhythms.get(None), now)

    def keep_moment(self, kind: str, now: int) -> bool:
        if self.config.full:
            self.full_trace.extend(now)
            return False
        return self.keeper.moment(kind, now, self.stages.current, self.rhythm)

    @property
    def _has_tripwire(self) -> bool:
        rhythm = self.rhythms.get(self.stages.current) if self.stages.current else None
        return bool(rhythm and not self.config.interval and self._false_alarms < _MOST_FALSE_ALARMS)

    def _orders(self) -> Json:
        rhythm = self.rhythms.get(self._last_stage) if self._last_stage else None
        keeps_outliers = rhythm and self.shelf.reserve and not self.config.full
        return {
            "save_events": self._should_save_events(),
            "alarming_burst": max(rhythm.alarming, self.outliers.weakest)
            if rhythm and keeps_outliers
            else None,
            "lead": rhythm.lead if rhythm and self._has_tripwire else None,
            "check_every": max(_CHECK_EVERY, 3 * rhythm.typical) if rhythm else None,
        }

    def _push(self, snapshot: Snapshot, last: bool) -> None:
        """Windows that are short, or that hold a part of an iteration, are judged together."""
        pooled = self._pooled = self._pooled + snapshot if self._pooled else snapshot
        rhythm = self.rhythms.get(self.stages.current) if self.stages.current else self.rhythms.get(None)
        period = rhythm.typical / 1e9 if rhythm else None
        if interval.is_enough((pooled.end - pooled.start) / 1e9, period, self.config.interval):
            self.stages.push(pooled, telling=period is not None or not pooled.is_coarse)
            self._pooled = None
        if last:
            self.stages.finish(self._pooled)
            self._pooled = None

    def _begin(self, stage: Stage, before: Stage | None, now: int) -> None:
        found, earlier = (
            find_rhythm(self._ask, stage.reference.start, now, thorough=False),
            self.rhythms.get(None),
        )
        longer = (
            earlier
            and 4 * earlier.typical > now - stage.reference.start
            and not (found and found.typical >= 0.7 * earlier.typical)
        )
        self.rhythms[stage] = earlier if longer else found
        if rhythm := self.rhythms[stage]:
            rhythm.followed_to = stage.start if not before else stage.reference.start
        self.rhythms[None], self._saved_windows = None, 0
        if before and not self.config.full:
            seconds = self.roster.seconds
            self.outliers.forget(seconds(min(before.end, self.stages.unsettled_since)), seconds(now))
            self._represent(before, now, closing=True)

    def _represent(self, stage: Stage, now: int, closing: bool) -> None:
        if not self.representatives.is_due(stage.behaviour, now, closing):
            return
        if self._is_poor(stage) and 3 * self._searched.get(stage, 0) < stage.end - stage.start:
            self._searched[stage] = stage.end - stage.start
            # The first windows may have been too short to show the outer period.
            found, known = find_rhythm(self._ask, stage.start, stage.end, thorough=True), self.rhythms[stage]
            if found and (not known or found.typical > 1.5 * known.typical):
                found.followed_to = stage.end
                self.rhythms[stage] = found
        self.representatives.improve(stage, stage.start, stage.end, self.rhythms[stage], now)

    def _is_poor(self, stage: Stage) -> bool:
        region = self.representatives.of(stage.behaviour)
        return region is not None and (not region.period or (self.shelf.error(region) or 0) > _POOR_ERROR)

    def _should_save_events(self) -> bool:
        """Where the rings hold too little for a good region, the agents save more for a few windows."""
        if self.config.full:
            return self.full_trace.ended is None
        stage = self.stages.current
        if not stage or not self._is_poor(stage) or self._saved_windows >= _SAVING_WINDOWS:
            return False
        self._saved_windows += 1
        return True

    def _follow(self, window: ClosedWindow, now: int) -> float | None:
        stage = self._last_stage
        rhythm = self.rhythms.get(stage)
        if not stage or not rhythm:
            return None
        seconds, slow = rhythm.follow(self._ask, now)
        if not slow and window.longest and window.longest[0] > rhythm.alarming:
            # The lead need not feel another rank's delay.
            length, end, edge = window.longest
            if np.any(stage.reference.edges["key"] == edge):
                slow = Slow(
                    end - length - int(rhythm.typical / 2), end + int(rhythm.typical / 2), rhythm.typical
                )
        if slow and not self.config.full and not self.roster.in_trouble:
            self.outliers.keep(slow, stage, rhythm)
        return seconds

    def _gather_loads(self) -> None:
        """A stage's windows can change until the next one has begun."""
        stages = self.stages.stages[-2:]
        stages = [
            stage for stage in stages if self.loads.get(stage, {}).get("span") != [stage.first, stage.last]
        ]
        spans = [[stage.first, stage.last] for stage in stages]
        keep = [stage.first for stage in self.stages.stages[-1:]]
        if sums := self._ask("load", {"spans": spans, "keep": keep}):
            if self.sums and self.roster.missing:
                sums = _with_lost_hosts(sums, self.sums)
            self.sums = sums
            for index, (stage, span) in enumerate(zip([None, *stages], [None, *spans], strict=True)):
                self.loads[stage] = sums["loads"][index] | {"span": span}
            self.keeper.slowest = self.loads[self._last_stage]["slowest"][1]


def _with_lost_hosts(sums: Json, earlier: Json) -> Json:
    """Running totals only grow, so where one has shrunk, the earlier figure is the nearer."""
    traffic = np.concatenate([sums["traffic"], earlier["traffic"]])
    traffic = traffic[np.lexsort((-traffic["bytes"], traffic["key"]))]
    largest = {name: max(sums[name], earlier[name]) for name in ("recorder_time", "cpu_time")}
    return sums | largest | {"traffic": traffic[run_starts(traffic["key"])]}
