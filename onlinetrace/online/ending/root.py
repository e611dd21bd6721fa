"""The report's `ending`, and the job's `exit_status`."""

from functools import cached_property

from onlinetrace.model import rank_sets
from onlinetrace.model.endings import EndedRank, Ending, EndingCause
from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online import scheduler
from onlinetrace.online.ending.leaf import LOOK, RankEnd, earliest
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.online.stacks.leaf import Spot
from onlinetrace.online.stacks.naming import StackNames
from onlinetrace.report.wording.endings import how_it_ended

_FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")
_REQUESTS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGXCPU")


class EndingFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._names = StackNames(run.sites)
        self._ends: list[RankEnd] = []
        self._finalized: list[RankEnd] = []
        self._exited = self._status = 0
        self._has_said = self._was_told_to_end = False

    def on_trouble(self) -> None:
        ranks = self.run.ranks
        self._was_told_to_end |= ranks.terminating and not self._ends
        if reply := self.run.tree.ask(LOOK, ranks.in_trouble).value:
            by_rank = {end["rank"]: end for end in reply["ranks"] + self._ends}
            self._ends, self._finalized = earliest([list(by_rank.values())]), reply["finalized"]
            self._exited, self._status = reply["exited"], reply["status"]

    def before_report(self) -> None:
        if self.run.last or self.run.ranks.in_trouble:
            self.on_trouble()

    def report(self, into: Documents) -> None:
        run, report = self.run, into.report
        report.job.exit_status = self._status or (0 if self._exited == run.ranks.size else None)
        if run.must_end_job and run.last and not self._ends:
            first = rank_sets.numbers(run.ranks.sets["running"] or 1)[0]
            report.ending = Ending(
                [EndedRank(first, "died", report.elapsed, "SIGKILL")], run.ranks.size, cause="hang"
            )
        elif not self._ends and self._was_told_to_end:
            report.warn(Notice("told_to_end", "time_limit" * self._has_run_out))
        if not self._ends:
            return
        ends = [*self._left_early()[:1], *self._ends]
        count = (run.ranks.sets["died"] | run.ranks.sets["aborted"]).bit_count() + len(ends) - len(self._ends)
        report.ending = Ending(
            list(map(self._named, ends)), max(count, len(ends)), cause=self._cause(ends[0])
        )
        # The launcher may not wait for our closing lines, as it does while every rank waits for them.
        if not self._has_said and not run.last and run.ranks.sets["running"]:
            self._has_said = True
            run.news.append(how_it_ended(report.ending, report, followers=0))

    @cached_property
    def _has_run_out(self) -> bool:
        return scheduler.has_run_out()

    def _left_early(self) -> list[RankEnd]:
        """Those that ended well, but before a collective in which the first to fail then missed them."""
        first = self._ends[0]
        needed = dict(first["collectives"])
        if first["signal"] in _REQUESTS:
            return []
        return [
            end
            for end in self._finalized
            if any(0 <= ordinal < needed.get(comm, ordinal) for comm, ordinal in end["collectives"])
        ]

    def _cause(self, first: RankEnd) -> EndingCause:
        if first["how"] == "finalized":
            return "left_early"
        if first["lacked"] in ("memory", "addresses"):
            return "out_of_memory"
        if first["signal"] in _FAULTS:
            return "crash"
        if first["signal"] in _REQUESTS or self._was_told_to_end:
            return "time_limit" if first["signal"] == "SIGXCPU" or self._has_run_out else "cancelled"
        if first["how"] == "aborted":
            return "abort"
        if first["exit_status"] is None:
            return "unknown"
        gave_up_together = self._exited == self.run.ranks.size and all(
            end["exit_status"] == first["exit_status"] and end["site"] == first["site"] for end in self._ends
        )
        return "abort" if gave_up_together and not self._finalized else "left_early"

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
            self._names.frames(Spot(*end["spot"]), end["texts"]),
            end["lacked"],
        )


FEATURE = EndingFeature
