"""The policy for the region of each behaviour, or of each band of one that drifts."""

from dataclasses import dataclass
from typing import NamedTuple

from onlinetrace.online.regions.collector import RegionCollector
from onlinetrace.online.regions.cutter import RegionRequest
from onlinetrace.online.regions.store import KeptRegion
from onlinetrace.online.stages.tracker import IterationTracker
from onlinetrace.structure.behaviours import Band, Behaviour
from onlinetrace.structure.snapshot import Snapshot
from onlinetrace.structure.stages import TrackedStage

GOOD_ERROR = 0.005  # a region this close is not worth improving while its stage goes on
BEST_ERROR = 0.002  # nor this close when it ends
_CLEARLY_BETTER = 0.75  # a new region must have less than this share of the old one's misfit
_LEAST_SHARE = 0.75  # of an equal share of the pool, for a band that has run only briefly so far
_POOR_ERROR = 1.5 * GOOD_ERROR  # a region further off may take all of its share


@dataclass
class _Effort:
    next_try: int = 0
    first_kept: float | None = None
    tracker: IterationTracker | None = None  # at the last try


class RegionSearch(NamedTuple):
    """Where and how to look for a region."""

    start: int
    end: int
    tracker: IterationTracker | None
    thorough: bool  # it may look far back, at several times the cost
    profile: Snapshot | None = None  # for a first region to match, in place of its band's so far


class Representatives:
    """The behaviour and the band None stand for the whole run, until the first stage has begun."""

    def __init__(self, collector: RegionCollector) -> None:
        self._collector, self._store = collector, collector.store
        self._efforts: dict[Band | None, _Effort] = {}

    def of(self, behaviour: Behaviour | None) -> KeptRegion | None:
        """That of its latest band, or else of any."""
        bands = [behaviour.latest, *behaviour.bands] if behaviour else [None]
        return next(filter(None, map(self._of, bands)), None)

    def has_tried(self, behaviour: Behaviour) -> bool:
        return any(band in self._efforts for band in behaviour.bands)

    def lacks(self, stage: TrackedStage) -> bool:
        """Whether a band that the stage is in, or has just left, has no region."""
        return not all(map(self._of, [stage.band, *(leg.band for leg in stage.left)]))

    def is_due(self, behaviour: Behaviour | None, now: int, closing: bool) -> bool:
        return self._is_due(behaviour.latest if behaviour else None, now, closing)

    def improve(self, stage: TrackedStage | None, search: RegionSearch, now: int) -> None:
        """Also takes a last look at the bands that the stage has left."""
        stable = bool(stage and not stage.needs.relaxed)
        while stage and stage.left:
            leg = stage.left.popleft()
            if self._is_due(leg.band, leg.end, closing=True):
                self._improve(
                    leg.band, RegionSearch(leg.start, leg.end, search.tracker, search.thorough), stable, now
                )
        if stage:
            search = search._replace(start=max(stage.leg.start, search.start))
        self._improve(stage.band if stage else None, search, stable, now)

    def _of(self, band: Band | None) -> KeptRegion | None:
        return next((region for region in self._store.of_kind("representative") if region.band is band), None)

    def _is_due(self, band: Band | None, now: int, closing: bool) -> bool:
        """Tries get rarer as a stage grows old, so that their cost does not grow with the run."""
        old = self._of(band)
        # A stage's mean pace is known only at its end.
        error = (self._store.misfit if closing else self._store.error)(old) if old else None
        good = error is not None and error <= (BEST_ERROR if closing else GOOD_ERROR)
        if good:
            return False
        return closing or now >= self._efforts.get(band, _Effort()).next_try

    def _improve(self, band: Band | None, search: RegionSearch, stable: bool, now: int) -> None:
        """Keeps the best stretch at hand if it is clearly better."""
        start, end, tracker = search.start, search.end, search.tracker
        collector, effort, old = self._collector, self._efforts.setdefault(band, _Effort()), self._of(band)
        is_first_try = not (old or effort.next_try)
        # A first try is followed up in the next window. Later ones wait for most of the time searched so far.
        effort.next_try = now + (1 if is_first_try else max(end - start, 1_000_000_000) * 3 // 4)
        new = KeptRegion("representative", band, stable, tracker.period_in(start, end) if tracker else None)
        replacing = [region for region in dict.fromkeys([old, self._of(None)]) if region]
        error = self._store.error(old) if old else None
        room = self._room(new, replacing, error)
        profile = (not old and search.profile) or self._store.profile(new)
        request = RegionRequest(start, end, *room, tracker, profile, first_ranks=[collector.slowest])
        misfit = self._store.misfit(old) if old else None
        if (
            old
            and error is not None
            and misfit is not None
            and not _is_outdated(old, new, effort.tracker is not tracker)
        ):
            request.misfit_below = _CLEARLY_BETTER * misfit
            request.needs_all_ranks = not old.reduced  # a closer profile does not make up for lost messages
        request.thorough = bool(search.thorough and old and (error or 0) > GOOD_ERROR)
        effort.tracker = tracker
        first = stable and effort.first_kept is None
        new.first_kept = first_kept = collector.rank_table.seconds(now) if first else effort.first_kept
        if collector.keep(new, request, replacing):
            effort.first_kept = first_kept
            if band and (first or not old):
                collector.announce(self._store.entry(new))

    def _room(self, new: KeptRegion, replacing: list[KeptRegion], old_error: float | None) -> tuple[int, int]:
        """The bytes allowed, and the most that one iteration may take.

        A third of the pool will do while the error is small. Trimming raises the error of regions that cannot
        be cut again, so others are trimmed only if less than half of what is due is free.
        """
        store = self._store
        share = max(store.share(new.band), _LEAST_SHARE / (len(set(self._efforts) - {None}) or 1))
        due = store.pool * (share if (old_error or 0) > _POOR_ERROR else min(share, 1 / 3))
        free, available = (store.available(new, replacing, trimming) for trimming in (False, True))
        allowed = min(int(due), free if 2 * free >= min(due, store.pool / 3) else available)
        return allowed, min(int(store.pool * max(share, 0.5)), available)


def _is_outdated(old: KeptRegion, new: KeptRegion, new_tracker: bool) -> bool:
    """Then any new region is better: the old one was not stable, or was cut by an inner period or none."""
    longer = new.period and (not old.period or old.period["seconds"] < new.period["seconds"] / 3)
    return (new.stable and not old.stable) or bool(longer and new_tracker)
