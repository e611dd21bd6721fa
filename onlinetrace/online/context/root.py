"""What else the hosts were doing while the job ran, so that its time can be judged fairly."""

import os
from pathlib import Path

from onlinetrace.compare.features import METRICS
from onlinetrace.model.machine import Context
from onlinetrace.model.report import Documents
from onlinetrace.online.context import spread
from onlinetrace.online.context.disturbances import Disturbances
from onlinetrace.online.context.leaf import LOOK, Conditions
from onlinetrace.online.feature import Feature
from onlinetrace.online.run_state import RunState
from onlinetrace.symbols.debug_files import build_of


class ContextFeature(Feature):
    live_only = True

    def __init__(self, run: RunState) -> None:
        super().__init__(run)
        self._disturbances = Disturbances()
        self._latest: Conditions | None = None
        self._executable: bytes | None = None  # the first that was seen, as its file may be built again
        self._build_id: str | None = None

    def before_report(self) -> None:
        run = self.run
        if not (reply := run.tree.ask(LOOK, None).value):
            return
        self._latest = reply
        self._disturbances.add(run.ranks.seconds(run.clock()), reply["hosts"], reply["sums"], reply["worst"])
        if reply["executable"] and not self._executable:
            self._executable = reply["executable"]
            self._build_id = build_of(Path(os.fsdecode(self._executable)))

    def report(self, into: Documents) -> None:
        into.report.job.build_id = self._build_id
        if not (latest := self._latest):
            return
        spreads = latest["run"]
        if len(latest["networks"]) > 1:  # the two kinds of stall have different units
            spreads = {name: value for name, value in spreads.items() if not name.startswith("stalls")}
        into.report.context = Context(
            hosts=latest["hosts"],
            network="+".join(latest["networks"]) or None,
            metrics={name: spread.summary(spreads[name]) if name in spreads else None for name in METRICS},
            disturbed=self._disturbances.share(),
            disturbances=self._disturbances.stretches(),
        )
        into.report.warn(*self._disturbances.notices())


FEATURE = ContextFeature
