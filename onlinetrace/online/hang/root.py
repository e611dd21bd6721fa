"""Reports a hang while it lasts: which ranks are in which call, and whom they wait for.

A job hangs when no rank has got anywhere for `hang_after`. Some of its ranks hang when they have
waited that long for nobody but each other, or for ranks that have ended.
"""

from onlinetrace.model import rank_sets
from onlinetrace.model.endings import AwaitedPeer, Hang, StuckRanks
from onlinetrace.model.notices import Notice
from onlinetrace.model.records import UNKNOWN_ORDINAL
from onlinetrace.model.report import Documents
from onlinetrace.model.texts import SiteId
from onlinetrace.online.feature import Feature
from onlinetrace.online.hang.groups import Group, Stuck, StuckAt
from onlinetrace.online.hang.leaf import LOOK, Reached
from onlinetrace.online.run_state import RunState
from onlinetrace.report.wording.endings import hang_lines
from onlinetrace.report.wording.notices.job import STALL
from onlinetrace.report.wording.templates import filled

_LOOK_EVERY = 8.0  # seconds, however long or short the windows are
_PEERS_LISTED = 16  # in a group


class HangFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._hang: Hang | None = None
        self._notices: list[Notice] = []
        self._looked: int | None = None

    def on_window(self) -> None:
        run = self.run
        if run.last or self._is_due() or (run.schedule.need != "routine" and run.overhead.spares("hang")):
            self._look()

    def between_windows(self) -> None:
        if self._is_due() and self._look():
            self.run.publish()

    def report(self, into: Documents) -> None:
        into.report.hang = self._hang
        into.report.warn(*self._notices)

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
            _resolve(StuckAt(*place), Group(*group), merged["reached"], run.ranks.size)
            for place, group in merged["groups"]
        ]
        complete = result.answered == run.ranks.everyone
        whole = complete and not merged["moving"]
        if not whole:
            stuck = _deadlocked(stuck)
        news = []
        if any(entry.waits for entry in stuck):
            self._hang, self._notices = self._described(stuck, whole), [Notice("hang")]
            if not before or before.whole_job < whole:
                news = hang_lines(self._hang)
        elif before and complete:
            stall = Notice("stall", figures={"since": before.since, "duration": before.duration})
            self._hang, self._notices, news = None, [stall], [filled(STALL, stall)]
        run.news += news
        return bool(news)

    def _described(self, stuck: list[Stuck], whole: bool) -> Hang:
        waiting = [entry.group for entry in stuck if entry.waits]
        since, seen = max(group.since for group in waiting), max(group.seen for group in waiting)
        groups = [self._listed(entry) for entry in sorted(stuck, key=_likeliest_cause_first)]
        return Hang(self.run.ranks.seconds(since), (seen - since) / 1e9, whole, groups)

    def _listed(self, stuck: Stuck) -> StuckRanks:
        ranks, awaited = rank_sets.listed(stuck.ranks), rank_sets.listed(stuck.awaited or 0)
        listed = StuckRanks(
            ranks.ranks,
            ranks.count,
            stuck.place.state,
            since=self.run.ranks.seconds(stuck.group.since),
            waiting_for=None if stuck.awaited is None else awaited.ranks,
            waiting_for_count=awaited.count,
            tag=stuck.common_tag,
            peers=[
                AwaitedPeer(rank, peer, tag if tag >= 0 else None)
                for rank, peer, tag in stuck.group.pairs[:_PEERS_LISTED]
            ],
        )
        if stuck.waits:
            name = self.run.sites(stuck.place.site)
            listed.site, listed.call, listed.code = SiteId(stuck.place.site), name.call, name.code
        return listed


def _likeliest_cause_first(stuck: Stuck) -> tuple[bool, bool, int, int]:
    """Ranks outside collectives, and small groups, are more often the cause than the victims."""
    lowest_bit = stuck.ranks & -stuck.ranks
    return not stuck.waits, stuck.place.collective >= 0, stuck.ranks.bit_count(), lowest_bit


def _resolve(place: StuckAt, group: Group, reached: Reached, size: int) -> Stuck:
    """Work out whom a group waits for: its peers, or the members yet to enter its collective."""
    ranks = rank_sets.unpack(group.ranks)
    if place.collective == UNKNOWN_ORDINAL:
        return Stuck(place, group, ranks, rank_sets.unpack(group.peers) or None)
    members, entered = (1 << place.members) - 1 if place.members == size else 0, ranks
    for comm, ordinal, packed in reached:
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


FEATURE = HangFeature
