"""The report's `recurring`, and the progress by which `compare` pairs two runs."""

from typing import Any

from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.online.progress.leaf import LOOK

_SMALLEST = 0.01  # of the run
_SAME_PERIOD = 0.05  # ranks count their iterations a little differently


class Progress(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._progress: Json | None = None
        self._recurring: dict[int, list[Any]] = {}

    def before_report(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Report) -> None:
        listed: list[Json] = []
        elapsed = max(self.run.ranks.seconds(self.run.now), 1e-9)
        for every, (time, count, previous, site, in_call) in self._recurring.items():
            share = min(time / 1e9 / elapsed, 1)
            known = any(abs(every / each["every"] - 1) <= _SAME_PERIOD + 1 / count for each in listed)
            if share >= _SMALLEST and not known:
                code = (
                    self._call_at(site)
                    if in_call
                    else next(iter(self.run.sites.between(previous, site)), None)
                )
                listed.append({"every": every, "count": count, "share": share, "code": code})
        into.add(recurring=listed)
        into.add_detail(progress=self._progress)

    def _gather(self) -> int:
        result = self.run.tree.ask(LOOK, None)
        if found := result.value:
            if result.complete or not self._recurring:
                self._recurring = found["recurring"]
            if found["points"]:
                events, times = found["points"]
                seconds = (times - (self.run.ranks.zero or 0)) / 1e9
                self._progress = {"events": events.tolist(), "times": seconds.round(6).tolist()}
        return self.run.ranks.everyone & ~result.answered

    def _call_at(self, site: int) -> str:
        entry = self.run.sites(site)
        return " at ".join(filter(None, [entry.call, entry.code]))


FEATURE = Progress
