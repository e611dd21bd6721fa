"""Decides after each window which regions to keep."""

from collections.abc import Iterator

from onlinetrace.model.notices import Notice
from onlinetrace.model.regions import Region, RegionKind
from onlinetrace.model.report import Documents
from onlinetrace.online.feature import Feature
from onlinetrace.online.load.root import Loads
from onlinetrace.online.regions import notices
from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.cutter import Cutter
from onlinetrace.online.regions.full_trace import FullTrace
from onlinetrace.online.regions.outliers import Outliers
from onlinetrace.online.regions.representatives import RegionSearch, Representatives
from onlinetrace.online.regions.store import RegionStore
from onlinetrace.online.run_state import LAST_TRIES, RunState
from onlinetrace.online.stages.root import StageFinder
from onlinetrace.online.stages.tracker import IterationTracker
from onlinetrace.online.windows.root import Windows
from onlinetrace.report import summary
from onlinetrace.store import layout
from onlinetrace.store.trace_budget import TraceBudget
from onlinetrace.structure.snapshot import Snapshot
from onlinetrace.structure.stages import TrackedStage

_POOR_ERROR = 0.01  # a region further from its stage is worth a thorough search
_SAVING_WINDOWS = 4  # in which the agents may save events for that
# The short windows that found a stage also held it up. Its region is cut from so many nanoseconds after them.
_UNDISTURBED = 3_000_000_000


class Regions(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._windows, self._finder = run.feature(Windows), run.feature(StageFinder)
        self._full = run.job.config.full
        self.budget = TraceBudget(run.path, run.job.config.budget)
        cutter = Cutter(run.tree, run.ranks)
        self._store = RegionStore(self.budget, cutter, run.ranks, lambda: self._windows.total)
        self._collector = RegionCollector(self._store, cutter, run.ranks, self._announce)
        self.representatives = Representatives(self._collector)
        self._outliers = Outliers(self._collector, run.sites)
        self._full_trace = FullTrace(self._collector, self.budget)
        self._saved_windows: dict[TrackedStage, int] = {}
        self._found_at: dict[TrackedStage, int] = {}
        self._capture_failed = False
        self._unannounced: list[str] = []

    @property
    def has_overflowed(self) -> bool:
        """A full trace is no longer whole."""
        return self._full_trace.ended is not None or self._full_trace.gaps > 0

    def on_window(self) -> None:
        run, schedule = self.run, self.run.schedule
        self._collector.slowest = run.feature(Loads).slowest
        if self._full:
            # One lost reply in any of its several steps spoils a try.
            run.until_settled(lambda: self._full_trace.extend(run.now), 2 * LAST_TRIES)
            schedule.wish_to_save_events(self._full_trace.ended is None)
            return
        if self._windows.closed:
            self._keep()
        tracker = self._finder.trackers.get(self._finder.latest) if self._finder.latest else None
        worthwhile = max(self._finder.slowest.excess_to_beat, self._outlier_price())
        schedule.wish_to_hear_of_bursts(
            max(tracker.alarming, tracker.typical + worthwhile) if tracker else None
        )
        schedule.wish_to_save_events(self._should_save_events())

    def between_windows(self) -> None:
        request = self.run.path / layout.CAPTURE_REQUEST
        if request.exists():
            try:
                self._capture_failed = not self._keep_moment("requested")
                self.run.publish()
            finally:
                request.unlink(missing_ok=True)

    def on_trouble(self) -> None:
        self._keep_moment("final")

    def before_report(self) -> None:
        self.run.news += self._unannounced
        self._unannounced = []

    def report(self, into: Documents) -> None:
        report, regions = into.report, self._store.entries()
        report.budget, report.regions = self.budget.limit, regions
        report.trace_bytes = sum(region.bytes for region in regions)
        for entry, iteration in zip(report.slow_iterations, self._finder.slowest.worst, strict=True):
            self._outliers.fill_in(entry, iteration)
        report.warn(
            *notices.of_coverage(regions, self.run),
            *notices.of_representatives(regions, self.run),
            *self._not_kept(),
            *notices.of_full_trace(self._full_trace, self.run),
        )
        self._store.publish()

    def _not_kept(self) -> Iterator[Notice]:
        run, store, representatives = self.run, self._store, self.representatives
        lacking = ", ".join(
            str(behaviour.id)
            for behaviour in self._finder.stages.behaviours
            if not representatives.of(behaviour) and (run.last or representatives.has_tried(behaviour))
        )
        if run.last and not store.regions:
            yield Notice("no_region")
        elif lacking and not self._full:
            case = "unwritten" if store.write_error else "no_room"
            yield Notice("no_region", case, {"budget": self.budget.limit}, {"behaviours": lacking})
        if store.write_error:
            yield Notice("write_failed", "region", quoted={"error": store.write_error})
        if lost := list(map(self._outliers.obstacle, self._finder.slowest.worst)).count("overwritten"):
            yield Notice("outliers_lost", figures={"count": lost})
        if self._capture_failed:
            yield Notice("capture_failed", "full" if self._full else "")

    def _keep(self) -> None:
        run, finder = self.run, self._finder
        stage, ended = finder.latest, finder.ended
        self._outliers.retain(finder.slowest.candidates)
        if not run.ranks.in_trouble:
            self._keep_outliers()
        if ended:
            self._represent(ended, closing=True)
        if stage and (finder.stages.current or run.last):
            self._represent(stage, closing=run.last)
        elif not stage and self.representatives.is_due(None, run.now, run.last):
            self._represent_unsettled(finder.trackers.get(None))
        if stage and run.last and not self._store.regions:  # the rings may have turned since its stage
            self._represent_unsettled(finder.trackers.get(None))

    def _represent_unsettled(self, tracker: IterationTracker | None) -> None:
        run = self.run
        if run.last or run.overhead.spares("region"):
            thorough = run.last or run.overhead.affords("thorough_region")
            search = RegionSearch(run.ranks.zero or 0, run.now, tracker, thorough)
            with run.overhead.meter("region"):
                self.representatives.improve(None, search, run.now)

    def _keep_outliers(self) -> None:
        """One that is not worth its price now is tried again later, at the latest when the ranks have ended."""
        run, slowest, outliers = self.run, self._finder.slowest, self._outliers
        overhead = run.overhead
        untried = list(filter(outliers.is_untried, slowest.worst))
        # While the job is changing, most are only the first iterations of a slower stage.
        for iteration in untried if run.last or self._finder.stages.current else untried[:1]:
            is_slight = overhead.allowance and iteration.slow.excess < self._outlier_price()
            if is_slight:
                outliers.put_off(iteration)
            if not is_slight or run.last or overhead.spares("outlier"):
                with overhead.meter("outlier"):
                    outliers.keep(iteration)
        overhead.skipped.discard("outliers")
        if "overhead" in map(outliers.obstacle, slowest.worst):
            overhead.skipped.add("outliers")

    def _outlier_price(self) -> float:
        """The nanoseconds that it takes from the ranks to keep one at once.

        A slighter one ends no window: that would crowd out the stages, and our own windows cause such delays.
        """
        return 1e9 * (self.run.overhead.cost("outlier") + self.run.overhead.cost("window"))

    def _keep_moment(self, kind: RegionKind) -> bool:
        if self._full:
            self._full_trace.extend(self.run.clock())
            return False
        return self._collector.moment(
            kind, self.run.clock(), self._finder.stages.current, self._finder.tracker
        )

    def _represent(self, stage: TrackedStage, closing: bool) -> None:
        now, overhead = self.run.now, self.run.overhead
        self._found_at = {known: self._found_at.get(known, now) for known in self._finder.stages.stages[-2:]}
        found_at = self._found_at.get(stage, now)
        undisturbed = stage.end - found_at >= _UNDISTURBED
        if not self.representatives.is_due(stage.behaviour, now, closing):
            return
        if overhead.disturbs and not (undisturbed or closing):
            if self.representatives.lacks(stage):
                self.run.schedule.wish_for_events_at(found_at + _UNDISTURBED)
            return
        poor = self._is_poor(stage)
        if poor:
            allowed = overhead.lends("region") if closing else overhead.affords("region")
        else:
            allowed = overhead.spares("region")
        if not (allowed or self.representatives.lacks(stage)):
            if poor:
                overhead.skipped.add("better_regions")
            return
        thorough = overhead.ended or overhead.affords("thorough_region")
        with overhead.meter("thorough_region" if poor and thorough else "region"):
            if poor and thorough:
                self._finder.search_again(stage)
            search = RegionSearch(stage.start, stage.end, self._finder.trackers[stage], thorough)
            if overhead.disturbs and undisturbed:
                search = search._replace(start=found_at, profile=_calm(stage, closing))
            self.representatives.improve(stage, search, now)

    def _is_poor(self, stage: TrackedStage) -> bool:
        region = self.representatives.of(stage.behaviour)
        return region is not None and (not region.period or (self._store.error(region) or 0) > _POOR_ERROR)

    def _should_save_events(self) -> bool:
        """Where the rings hold too little for a good region, the agents save more for a few windows."""
        stage = self._finder.stages.current
        if not stage or not self._is_poor(stage) or not self.run.overhead.affords("region"):
            return False
        self._saved_windows[stage] = self._saved_windows.get(stage, 0) + 1
        return self._saved_windows[stage] <= _SAVING_WINDOWS

    def _announce(self, region: Region) -> None:
        """News brings a report at once. When the overhead limit is used up, it waits for the next one."""
        self._unannounced.append(summary.region_line(region))
        if self.run.overhead.affords("report"):
            self.before_report()


def _calm(stage: TrackedStage, closing: bool) -> Snapshot | None:
    """The latest snapshot of a stage that goes on, if it is long. The rest will be like it, not like the first."""
    latest = stage.undo[0] if stage.undo and not closing else None
    return latest if latest and 2 * (latest.end - latest.start) >= stage.end - stage.start else None


FEATURE = Regions
