"""Reports a hang while it lasts: which ranks are in which call, and whom they wait for.

A job hangs when no rank has got anywhere for `hang_after`. Some of its ranks hang when they have
waited that long for nobody but each other, or for ranks that have ended.
"""

from typing import Any

from onlinetrace.model import rank_sets
from onlinetrace.model.old_report import Json
from onlinetrace.model.records import UNKNOWN_ORDINAL
from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.hang.groups import Group, Place, Stuck, describe
from onlinetrace.online.hang.leaf import LOOK
from onlinetrace.online.old_draft import Report
from onlinetrace.store import format1

_LOOK_EVERY = 8.0  # seconds, however long or short the windows are


class Hang(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._hang: Json | None = None
        self._warnings: dict[str, str] = {}
        self._looked: int | None = None

    def on_window(self) -> None:
        run = self.run
        if run.last or self._is_due() or (run.need != "routine" and run.overhead.spares("hang")):
            self._look()

    def between_windows(self) -> None:
        if self._is_due() and self._look():
            self.run.publish()

    def report(self, into: Report) -> None:
        into.add(hang=self._hang)
        into.warn(self._warnings)

    def _is_due(self) -> bool:
        every = min(_LOOK_EVERY, self.run.job.config.hang_after / 4)
        return self._looked is None or self.run.clock() - self._looked >= every * 1e9

    def _look(self) -> bool:
        """Whether there is news."""
        run, before, self._looked = self.run, self._hang, self.run.clock()
        with run.overhead.meter("hang"):
            result = run.tree.ask(LOOK, None)
        if not (merged := result.value):
            return False
        stuck = [
            _resolve(Place(*place), Group(*group), merged, run.ranks.size)
            for place, group in merged["groups"]
        ]
        complete = result.answered == run.ranks.everyone
        whole = complete and not merged["moving"]
        if not whole:
            stuck = _deadlocked(stuck)
        news = []
        if any(entry.waits for entry in stuck):
            self._hang = describe(
                stuck, whole, run.ranks.zero or 0, lambda site: format1.plain(run.sites(site))
            )
            self._warnings = {"hang": " ".join(self._hang["lines"])}
            if not before or before["whole_job"] < whole:
                news = self._hang["lines"]
        elif before and complete:
            news = [
                f"From {before['since']:.0f} s into the run, ranks stood still in calls for at least "
                f"{before['duration']:.0f} s. Then they went on, so it was not a hang."
            ]
            self._hang, self._warnings = None, {"stall": news[0]}
        run.news += news
        return bool(news)


def _resolve(place: Place, group: Group, merged: Any, size: int) -> Stuck:
    """Work out whom a group waits for: its peers, or the members yet to enter its collective."""
    ranks = rank_sets.unpack(group.ranks)
    if place.collective == UNKNOWN_ORDINAL:
        return Stuck(place, group, ranks, rank_sets.unpack(group.peers) or None)
    members, entered = (1 << place.members) - 1 if place.members == size else 0, ranks
    for (comm, ordinal), packed in merged["reached"]:
        if comm == place.comm:
            members |= (there := rank_sets.unpack(packed))
            entered |= there if ordinal >= place.collective else 0
    return Stuck(place, group, ranks, members & ~entered if members.bit_count() == place.members else None)


def _deadlocked(stuck: list[Stuck]) -> list[Stuck]:
    """The groups that no rank which still moves, or is not heard from, could ever release."""
    kept = [entry for entry in stuck if not entry.waits or (entry.awaited and not entry.group.open_ended)]
    while True:
        frozen = sum(entry.ranks for entry in kept)
        still = [part for entry in kept if (part := entry.held_by(frozen))]
        if still == kept:
            return kept
        kept = still


FEATURE = Hang
