"""The report's `cores`."""

import math

from onlinetrace.model.machine import Cores, Crowd
from onlinetrace.model.report import Documents, Report
from onlinetrace.online.cores.leaf import SUM, CoreSums
from onlinetrace.online.feature import RunningSums

_SHORTEST_RUN = 0.002  # seconds; the two clocks are not read at the same instant


class CoresFeature(RunningSums[None, CoreSums]):
    step = SUM
    _used: float | None = None

    def add_fields(self, into: Documents, sums: CoreSums) -> None:
        # Ranks that still run were read a little after the report's last window.
        elapsed = into.report.elapsed if sums["read_at"] is None else self.run.ranks.seconds(sums["read_at"])
        cpu_time = sums["cpu_time"] + sums["children_cpu_time"]
        if elapsed > _SHORTEST_RUN and not math.isnan(cpu_time):
            self._used = cpu_time / elapsed
        elif not into.report.is_one_burst:  # of such a run, little else is known once it is killed
            self._used = None
        if sums["given"]:
            into.report.cores = Cores(
                sums["given"],
                self._used,
                sums["threads"],
                sums["reserved"],
                sums["children_cpu_time"],
                sums["cpus_per_core"],
                Crowd(**sums["crowd"]) if sums["crowd"] else None,
            )
        if sums["crowd"]:
            _without_own_disturbance(into.report)


def _without_own_disturbance(report: Report) -> None:
    """Ranks that wait for the job's own threads are not disturbed by the machine."""
    disturbed = report.warning("disturbed")
    if disturbed and {notice.case for notice in disturbed.notices} == {"", "cpu_wait"}:
        report.warnings.remove(disturbed)


FEATURE = CoresFeature
