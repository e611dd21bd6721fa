"""The report's `ending`, and the job's `exit_status`."""

from onlinetrace.model.endings import EndedRank, Ending
from onlinetrace.model.report import Documents
from onlinetrace.online.ending.leaf import LOOK, RankEnd, earliest
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.report.wording.endings import how_it_ended


class EndingFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._ends: list[RankEnd] = []
        self._exited = self._status = 0
        self._has_said = False

    def on_trouble(self) -> None:
        if reply := self.run.tree.ask(LOOK, None).value:
            by_rank = {end["rank"]: end for end in self._ends + reply["ranks"]}
            self._ends = earliest([list(by_rank.values())])
            self._exited, self._status = reply["exited"], reply["status"]

    def before_report(self) -> None:
        if self.run.last or self.run.ranks.in_trouble:
            self.on_trouble()

    def report(self, into: Documents) -> None:
        run = self.run
        into.report.job.exit_status = self._status or (0 if self._exited == run.ranks.size else None)
        if not self._ends:
            return
        ranks = [self._named(end) for end in self._ends]
        count = (run.ranks.sets["died"] | run.ranks.sets["aborted"]).bit_count()
        into.report.ending = Ending(ranks, max(count, len(ranks)))
        # The launcher may not wait for our closing lines. A rank that has recorded its exit does.
        if not self._has_said and not run.last and ranks[0].call != "process_exit":
            self._has_said = True
            run.news.append(how_it_ended(ranks[0], followers=0))

    def _named(self, end: RankEnd) -> EndedRank:
        site, time = self.run.sites(end["site"]), self.run.ranks.seconds(end["time"])
        return EndedRank(
            end["rank"],
            end["how"],
            time,
            end["signal"],
            end["exit_status"],
            end["in_call"],
            site.call,
            site.code,
        )


FEATURE = EndingFeature
