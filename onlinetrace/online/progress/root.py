"""The report's `recurring`, and the progress by which `compare` pairs two runs."""

from onlinetrace.model.detail import Progress
from onlinetrace.model.report import Documents
from onlinetrace.model.work import Recurring
from onlinetrace.online.feature import Feature
from onlinetrace.online.progress.leaf import LOOK, Recurrence
from onlinetrace.online.run_state import RunState

_SMALLEST = 0.01  # of the run
_SAME_PERIOD = 0.05  # ranks count their iterations a little differently


class ProgressFeature(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._progress: Progress | None = None
        self._recurring: dict[int, Recurrence] = {}

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        listed: list[Recurring] = []
        elapsed = max(self.run.ranks.seconds(self.run.now), 1e-9)
        for every, recurrence in self._recurring.items():
            count, share = recurrence["count"], min(recurrence["time"] / 1e9 / elapsed, 1)
            is_listed = any(abs(every / other.every - 1) <= _SAME_PERIOD + 1 / count for other in listed)
            if share >= _SMALLEST and not is_listed:
                listed.append(Recurring(every, count, share, self._code(recurrence)))
        into.report.recurring, into.detail.progress = listed, self._progress

    def _gather(self) -> int:
        result = self.run.tree.ask(LOOK, None)
        if reply := result.value:
            if result.complete or not self._recurring:
                self._recurring = reply["recurring"]
            if reply["points"]:
                events, times = reply["points"]
                seconds = (times - (self.run.ranks.zero or 0)) / 1e9
                self._progress = Progress(events.tolist(), seconds.round(6).tolist())
        return self.run.ranks.everyone & ~result.answered

    def _code(self, recurrence: Recurrence) -> str | None:
        sites, previous, site = self.run.sites, recurrence["previous"], recurrence["site"]
        return sites.call_code(site) if recurrence["in_call"] else sites.burst_code(previous, site)


FEATURE = ProgressFeature
