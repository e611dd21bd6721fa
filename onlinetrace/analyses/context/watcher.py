"""What else the hosts were doing while the job ran, so that its time can be judged fairly."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from onlinetrace.analyses.context import spread
from onlinetrace.analyses.context.disturbances import Disturbances
from onlinetrace.analyses.context.meter import for_host
from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job
from onlinetrace.runs.features import METRICS

if TYPE_CHECKING:
    from onlinetrace.analyses.host import Host

Part = dict[str, Any]


class Context(Watcher):
    """Hosts send their figures for the whole run so far, so a window that gets lost loses nothing."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._disturbances = Disturbances()

    def leaf(self, host: "Host") -> Part:
        meter = host.part(for_host)
        now = meter.window()
        network = ("traffic", "other_traffic", "stalls", "retransmits")
        return {
            "hosts": 1,
            "networks": [meter.network] if meter.network else [],
            # Only `other_traffic` can be negative. Its sum keeps the sign, since hosts pass on collectives.
            "run": {name: spread.of(max(value, 0.0)) for name, value in meter.total().items()},
            "sums": {name: now[name] for name in network if name in now},
            # The kernel counts a wait only when it is over, so a long one can be more than its window.
            "worst": {name: [min(now[name], 1), host.name] for name in ("steal", "cpu_wait") if name in now},
        }

    @staticmethod
    def merge(first: Part, second: Part) -> Part:
        def joined(key: str, join: Callable[[Any, Any], Any]) -> Part:
            ours, theirs = first[key], second[key]
            both = {name: join(ours[name], theirs[name]) for name in ours.keys() & theirs.keys()}
            return {**ours, **theirs, **both}

        return {
            "hosts": first["hosts"] + second["hosts"],
            "networks": sorted({*first["networks"], *second["networks"]}),
            "run": joined("run", spread.merge),
            "sums": joined("sums", lambda a, b: a + b),
            "worst": joined("worst", max),
        }

    def root(self, merged: Part, view: View) -> Findings:
        self._disturbances.add(view.elapsed, merged["hosts"], merged["sums"], merged["worst"])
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
        return Findings({"context": context}, self._disturbances.warnings())
