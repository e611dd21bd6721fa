"""What else the hosts were doing while the job ran, so that its time can be judged fairly."""

import os
from pathlib import Path

from onlinetrace.compare.features import METRICS
from onlinetrace.model.old_report import Json
from onlinetrace.online.context import spread
from onlinetrace.online.context.disturbances import Disturbances
from onlinetrace.online.context.leaf import LOOK, Part
from onlinetrace.online.feature import Feature, RunState
from onlinetrace.online.old_draft import Report
from onlinetrace.symbols.debug_files import build_of


class Context(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._disturbances = Disturbances()
        self._merged: Part | None = None
        self._job: Json = {}

    def before_report(self) -> None:
        run = self.run
        if merged := run.tree.ask(LOOK, None).value:
            self._merged = merged
            self._note_processes(merged.get("processes") or {})
            self._disturbances.add(
                run.ranks.seconds(run.clock()), merged["hosts"], merged["sums"], merged["worst"]
            )

    def _note_processes(self, found: Part) -> None:
        if peak := found.get("peak_memory"):
            self._job["peak_memory"] = max(peak, self._job.get("peak_memory", 0))
        if found.get("executable") and "build_id" not in self._job:  # once, as the file may be built again
            self._job["build_id"] = build_of(Path(os.fsdecode(found["executable"])))

    def report(self, into: Report) -> None:
        into.report.job.peak_memory = self._job.get("peak_memory")
        into.report.job.build_id = self._job.get("build_id")
        if not (merged := self._merged):
            return
        run = merged["run"]
        if len(merged["networks"]) > 1:  # the two kinds of stall have different units
            run = {name: value for name, value in run.items() if not name.startswith("stalls")}
        context = {
            "hosts": merged["hosts"],
            "network": "+".join(merged["networks"]) or None,
            "metrics": {name: spread.summary(run[name]) if name in run else None for name in METRICS},
            "disturbed": self._disturbances.share(),
            "disturbances": self._disturbances.stretches(),
        }
        into.add(context=context)
        into.warn(self._disturbances.warnings())


FEATURE = Context
