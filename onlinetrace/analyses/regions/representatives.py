"""The policy for each behaviour's region: when to look for one, how large, and when to replace it."""

from dataclasses import dataclass

from onlinetrace.analyses.regions.cutter import Wish
from onlinetrace.analyses.regions.keeper import Keeper
from onlinetrace.analyses.regions.shelf import Region
from onlinetrace.analyses.rhythm import Rhythm
from onlinetrace.structure.stages import Behaviour, Stage

GOOD_ERROR = 0.005  # a region this close is not worth improving while its stage goes on
BEST_ERROR = 0.002  # nor this close when it ends
_CLEARLY_BETTER = 0.75
_OUR_START = 4e9  # where ranks fill the cores, our own start takes some of their time until about then


@dataclass
class _Effort:
    next_try: int = 0
    first_kept: float | None = None
    rhythm: Rhythm | None = None  # at the last try


class Representatives:
    """The behaviour None stands for the whole run, until the first stage has begun."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper, self._shelf = keeper, keeper.shelf
        self._efforts: dict[Behaviour | None, _Effort] = {}

    def of(self, behaviour: Behaviour | None) -> Region | None:
        kept = self._shelf.of_kind("representative")
        return next((region for region in kept if region.behaviour is behaviour), None)

    def is_due(self, behaviour: Behaviour | None, now: int, closing: bool) -> bool:
        """Tries get rarer as a stage grows old, so that their cost does not grow with the run."""
        old = self.of(behaviour)
        # A stage's mean pace is known only at its end.
        error = (self._shelf.misfit if closing else self._shelf.error)(old) if old else None
        good = error is not None and error <= (BEST_ERROR if closing else GOOD_ERROR)
        if old and good and not (behaviour and self._is_early(old, now)):
            return False
        return closing or now >= self._efforts.get(behaviour, _Effort()).next_try

    def improve(self, stage: Stage | None, start: int, end: int, rhythm: Rhythm | None, now: int) -> None:
        """Keeps the best stretch at hand if it is clearly better."""
        keeper, behaviour = self._keeper, stage.behaviour if stage else None
        effort = self._efforts.setdefault(behaviour, _Effort())
        old = self.of(behaviour)
        effort.next_try = now + (max(end - start, 1_000_000_000) * 3 // 4 if old or effort.next_try else 1)
        stable = bool(stage and not stage.needs.relaxed)
        new = Region("representative", behaviour, stable, rhythm.period if rhythm else None)
        replacing = [region for region in dict.fromkeys([old, self.of(None)]) if region]
        error = self._shelf.error(old) if old else None
        room = self._room(new, replacing, error)
        wish = Wish(start, end, *room, rhythm, self._shelf.profile(new), first_ranks=[keeper.slowest])
        misfit = self._shelf.misfit(old) if old else None
        if (
            old
            and error is not None
            and misfit is not None
            and not _is_outdated(old, new, effort.rhythm is not rhythm)
        ):
            wish.misfit_below = _CLEARLY_BETTER * misfit
            if error <= 2 * GOOD_ERROR and self._is_early(old, end):
                wish.start = max(start, (keeper.roster.zero or 0) + int(_OUR_START))
                wish.misfit_below = max(misfit, GOOD_ERROR)
        wish.thorough = bool(old and (error or 0) > GOOD_ERROR)
        effort.rhythm = rhythm
        first = stable and effort.first_kept is None
        new.about["first_kept"] = keeper.roster.seconds(now) if first else effort.first_kept
        if keeper.keep(new, wish, replacing):
            effort.first_kept = new.about["first_kept"]
            if stage and (first or not old):
                keeper.announce(self._shelf.entry(new))

    def _room(self, new: Region, replacing: list[Region], old_error: float | None) -> tuple[int, int]:
        """The bytes allowed, and the most that one iteration may take.

        A third of the pool will do while the error is small. Trimming raises the error of regions that cannot
        be cut again, so others are trimmed only if less than half of what is due is free.
        """
        shelf = self._shelf
        share = max(shelf.share(new.behaviour), 0.75 / (len(set(self._efforts) - {None}) or 1))
        due = shelf.pool * (share if (old_error or 0) > 1.5 * GOOD_ERROR else min(share, 1 / 3))
        free, available = (shelf.available(new, replacing, trimming) for trimming in (False, True))
        allowed = min(int(due), free if 2 * free >= min(due, shelf.pool / 3) else available)
        return allowed, min(int(shelf.pool * max(share, 0.5)), available)

    def _is_early(self, region: Region, now: int) -> bool:
        """Whether it is from the time of our start, and a later stretch can be had."""
        age = now - (self._keeper.roster.zero or 0)
        return bool(self._shelf.entry(region)["start"] * 1e9 < _OUR_START < age / 2)


def _is_outdated(old: Region, new: Region, new_rhythm: bool) -> bool:
    """Then any new region is better: the old one was not stable, or was cut by an inner period or none."""
    longer = new.period and (not old.period or old.period["seconds"] < new.period["seconds"] / 3)
    return (new.stable and not old.stable) or bool(longer and new_rhythm)
