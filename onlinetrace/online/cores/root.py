"""The report's `cores`."""

import math

from onlinetrace.model.machine import Cores
from onlinetrace.model.report import Documents
from onlinetrace.online.cores.leaf import SUM, CoreSums
from onlinetrace.online.feature import RunningSums


class CoresFeature(RunningSums[None, CoreSums]):
    step = SUM

    def add_fields(self, into: Documents, sums: CoreSums) -> None:
        # Ranks that still run were read a little after the report's last window.
        elapsed = into.report.elapsed if sums["read_at"] is None else self.run.ranks.seconds(sums["read_at"])
        used = sums["cpu_time"] / elapsed if elapsed > 0 and not math.isnan(sums["cpu_time"]) else None
        if sums["given"]:
            into.report.cores = Cores(sums["given"], used, sums["threads"], sums["reserved"])


FEATURE = CoresFeature
