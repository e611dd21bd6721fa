"""Concludes the analyses that the configuration names, and switches off any that fails."""

import json
from functools import cache
from typing import Any

from onlinetrace.model.notices import Notice
from onlinetrace.model.report import Documents
from onlinetrace.online.custom.leaf import RUN, Returned, guarded, load
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.report.wording.notices.job import ANALYSIS_FAILED
from onlinetrace.report.wording.templates import filled
from onlinetrace.store import format1


class Custom(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._entries = list(run.job.config.analyses)  # the front-end's list holds on every host
        self._instance = cache(load)
        self._outcomes: dict[str, Returned] = {}  # by the analysis's name
        self._failures: list[Notice] = []
        self._lacking = 0

    def on_window(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Documents) -> None:
        into.report.analyses = {name: outcome["value"] for name, outcome in self._outcomes.items()}
        into.report.warn(*self._failures)
        self.warn_of_lacking(into, self._lacking)

    def _gather(self) -> int:
        self._lacking = 0
        if self._entries:
            result = self.run.tree.ask(RUN, (self._entries, self.run.ranks.zero or 0))
            self._lacking = self.run.ranks.everyone & ~result.answered
            # Late parts are a window of their own, which is right whether the leaf or the root keeps the sums.
            for merged in filter(None, (result.late, result.value)):
                for entry in [entry for entry in self._entries if entry in merged]:
                    self._conclude(entry, merged[entry])
        return self._lacking

    def _conclude(self, entry: str, part: Returned) -> None:
        def result() -> Any:
            value = self._instance(entry).root(
                part["value"], lambda site: format1.plain(self.run.sites(int(site)))
            )
            return json.loads(json.dumps(value, allow_nan=False, default=lambda array: array.tolist()))

        name = entry.rpartition(":")[2]
        self._outcomes[name] = part if part["error"] else guarded(result, json.dumps)
        if error := self._outcomes[name]["error"]:
            self._entries.remove(entry)
            time = self.run.ranks.seconds(self.run.now)
            failure = Notice("analysis_failed", figures={"time": time}, quoted={"name": name, "error": error})
            self._failures.append(failure)
            self.run.news.append(filled(ANALYSIS_FAILED, failure))


FEATURE = Custom
