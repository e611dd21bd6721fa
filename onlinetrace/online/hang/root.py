"""Reports a hang while it lasts: which ranks are stuck where, and whom they wait for.

A job hangs when no rank has got anywhere for longer than its own pace explains, or for `hang_after`. Some of its ranks
hang when they have waited that long for nobody but each other, or for ranks that have ended.
"""

import math

from onlinetrace.model import rank_sets
from onlinetrace.model.calls import call_info
from onlinetrace.model.endings import AwaitedPeer, CollectiveSide, Hang, StuckRanks
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.model.texts import SiteId
from onlinetrace.online.feature import Feature
from onlinetrace.online.hang.diagnosis import Diagnosis, deadlocked, diagnose, resolve
from onlinetrace.online.hang.groups import NOT_WAITING, Group, Stuck, StuckAt
from onlinetrace.online.hang.leaf import LOOK, Standstill
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stacks.merged import merged_stacks
from onlinetrace.report.wording.hangs import hang_lines
from onlinetrace.report.wording.notices.job import STALL
from onlinetrace.report.wording.templates import filled

# In seconds.
_LOOK_EVERY, _LOOK_AGAIN = 3.9, 0.9  # the front-end wakes every two
_LEAST_PATIENCE = 5
_WITHOUT_PACE = 30  # as in a set-up
_IN_DOUBT = 600  # before a job is ended that may only be slow
_TIMES_A_STALL = 4  # a standstill that has once ended by itself may be so many times as long next time

_PEERS_LISTED, _MOST_STACKS = 16, 32


class HangFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._hang: Hang | None = None
        self._notices: list[Notice] = []
        self._look_at = 0
        self._stall = self._longest_stall = (
            0.0  # of the job's routine: the present one, and those that have ended
        )

    def on_window(self) -> None:
        if self.run.clock() >= self._look_at or (self.run.last and self._hang):
            self._look()

    def between_windows(self) -> None:
        if self.run.clock() >= self._look_at and self._look():
            self.run.publish()

    def report(self, into: Documents) -> None:
        into.report.hang = self._hang
        into.report.warn(*self._notices)

    def _look(self) -> bool:
        """Whether there is news."""
        run, before, config = self.run, self._hang, self.run.job.config
        every = min(_LOOK_EVERY, (config.hang_after or math.inf) / 4)
        self._look_at = run.clock() + round(every * 1e9)
        with run.overhead.meter("hang"):
            result = run.tree.ask(LOOK, None)
        if not (merged := result.value):
            return False
        complete = result.answered == run.ranks.everyone
        if complete and merged["moving"] == merged["quiet"] and not before and self._stall < _LEAST_PATIENCE:
            self._look_at = run.clock() + round(min(every, _LOOK_AGAIN) * 1e9)
        news = []
        if hang := self._hang_in(merged, whole=complete and not merged["moving"]):
            self._hang, self._notices = hang, [Notice("hang")]
            if not before or before.whole_job < hang.whole_job:
                news = hang_lines(hang)
            if config.on_hang == "end" and (
                config.hang_after or hang.is_certain or hang.duration >= _IN_DOUBT
            ):
                run.must_end_job = not run.last or run.must_end_job
        elif before and complete:
            stall = Notice("stall", figures={"since": before.since, "duration": before.duration})
            self._hang, self._notices, news, run.suspects = None, [stall], [filled(STALL, stall)], []
        run.news += news
        return bool(news)

    def _hang_in(self, merged: Standstill, whole: bool) -> Hang | None:
        run, stuck = self.run, self._resolved(merged)
        if not whole:
            least = (run.job.config.hang_after or _LEAST_PATIENCE) * 1e9
            stuck = deadlocked([entry for entry in stuck if entry.group.seen - entry.group.since >= least])
        still = [entry.group for entry in stuck if entry.waits or entry.place.state == "outside"]
        since = max((group.since for group in still), default=0)
        duration = (min(group.seen for group in still) - since) / 1e9 if still else 0
        stall = duration if whole and any(group.is_usual for group in still) else 0
        self._longest_stall = max(self._longest_stall, self._stall * (stall < self._stall))
        self._stall = stall
        # One long computation looks like any endless loop, unless others wait for it where they never had to.
        is_missed = any(entry.waits and entry.group.is_usual for entry in stuck)
        if not still or (not is_missed and any(entry.group.works and not entry.waits for entry in stuck)):
            return None
        diagnosis = diagnose(stuck, merged["reached"])
        is_doubtful = any(entry.group.is_doubtful or call_info(entry.call).role == "io" for entry in stuck)
        is_known = diagnosis.is_proven or (
            whole and not is_doubtful and any(group.is_usual for group in still)
        )
        if duration < self._patience(stuck, diagnosis, is_known, is_doubtful):
            return None
        hang = Hang(
            run.ranks.seconds(since), duration, whole, cause=diagnosis.cause, cycle=list(diagnosis.cycle)
        )
        hang.is_certain = diagnosis.is_proven or (is_known and not any(group.works for group in still))
        return self._described(hang, stuck, diagnosis)

    def _resolved(self, merged: Standstill) -> list[Stuck]:
        stuck = []
        for place_fields, group_fields in merged["groups"]:
            place, group, call = StuckAt(*place_fields), Group(*group_fields), ""
            if place.state not in NOT_WAITING:
                call, lines = self.run.sites(place.site).call or "", self._lines_of(place.site)
                # A compiler may have copied the call, for the rare path that leads to it.
                if not group.is_usual and lines and lines in map(self._lines_of, group.usual_alike):
                    group = group._replace(is_usual=True)
            stuck.append(resolve(place, group, call, merged["reached"], self.run.ranks.size))
        return stuck

    def _lines_of(self, site: int) -> list[tuple[str | None, int]]:
        return [(frame.file, frame.line) for frame in self.run.sites(site).stack or [] if frame.line]

    def _patience(self, stuck: list[Stuck], diagnosis: Diagnosis, is_known: bool, is_doubtful: bool) -> float:
        if given := self.run.job.config.hang_after:
            return given
        if diagnosis.is_proven:
            return _LEAST_PATIENCE
        is_unmissed = is_doubtful and not any(entry.waits or entry.group.is_usual for entry in stuck)
        least = _LEAST_PATIENCE if is_known else _IN_DOUBT if is_unmissed else _WITHOUT_PACE
        return max(least, _TIMES_A_STALL * self._longest_stall, *(entry.group.pace for entry in stuck))

    def _described(self, hang: Hang, stuck: list[Stuck], diagnosis: Diagnosis) -> Hang:
        """The stacks are taken once, since nothing moves, and the ranks may be gone when it is next asked."""
        earlier, self.run.suspects = self._hang, diagnosis.suspects
        if earlier and (earlier.since, earlier.whole_job) == (hang.since, hang.whole_job):
            hang.stacks = earlier.stacks
        elif earlier and self.run.ranks.in_trouble:
            return earlier
        else:
            with self.run.overhead.meter("hang", excused=True):
                hang.stacks = merged_stacks(self.run, diagnosis.suspects)[:_MOST_STACKS]

        def likeliest_first(entry: Stuck) -> tuple[bool, int]:
            order = next(at for at, ranks in enumerate(diagnosis.suspects) if ranks & entry.ranks)
            return not entry.waits and entry.place.state != "outside", order

        hang.groups = [self._listed(entry) for entry in sorted(stuck, key=likeliest_first)]
        for ranks, call, root in diagnosis.clash:
            listed = rank_sets.listed(ranks)
            hang.clash.append(CollectiveSide(listed.ranks, listed.count, call, root if root >= 0 else None))
        return hang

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
            root=stuck.place.root if stuck.place.root >= 0 else None,
        )
        if stuck.waits:
            name = self.run.sites(stuck.place.site)
            listed.site, listed.call, listed.code = SiteId(stuck.place.site), name.call, name.code
        return listed


FEATURE = HangFeature
