"""Concludes the analyses that the configuration names, and switches off any that fails."""

import json
from functools import cache
from typing import Any

from onlinetrace.model import rank_sets
from onlinetrace.online.custom.leaf import RUN, guarded, load
from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.store import format1


class Custom(Feature):
    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._entries = list(run.job.config.analyses)  # the front-end's list holds on every host
        self._instance = cache(load)
        self._results: dict[str, Any] = {}
        self._failures: list[str] = []
        self._lacking = 0

    def on_window(self) -> None:
        self.run.until_settled(self._gather)

    def report(self, into: Report) -> None:
        into.add(analyses=self._results)
        if self._failures:
            into.warn({"analysis_failed": " ".join(self._failures)})
        if lacking := self._lacking & self.run.ranks.answering:
            into.warn(
                {"incomplete_totals": f"Your analyses lack the latest work of {rank_sets.phrase(lacking)}."}
            )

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

    def _conclude(self, entry: str, part: dict[str, Any]) -> None:
        def result() -> Any:
            value = self._instance(entry).root(
                part["value"], lambda site: format1.plain(self.run.sites(int(site)))
            )
            return json.loads(json.dumps(value, allow_nan=False, default=lambda array: array.tolist()))

        name, outcome = entry.rpartition(":")[2], part if "error" in part else guarded(result, json.dumps)
        self._results[name] = outcome.get("value")
        if "error" in outcome:
            self._entries.remove(entry)
            elapsed = self.run.ranks.seconds(self.run.now)
            self._failures.append(
                f"The analysis {name} was switched off at {elapsed:.1f} s: {outcome['error']}"
            )
            self.run.news.append(self._failures[-1])


FEATURE = Custom
