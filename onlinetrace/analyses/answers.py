"""Adds efficiency, phases, waiting, the critical path, the verdict and a signature's prediction to the report."""

from onlinetrace.analyses.watcher import Findings
from onlinetrace.insight.efficiency import tree
from onlinetrace.job import Job
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json


def _efficiency(load: Json | None) -> Json:
    load = load or {}
    factors = tree(load.get("mean") or 0, load.get("max") or 0, load.get("elapsed") or 0)
    return factors | {"off_cpu": load.get("off_cpu")}


class Answers:
    def __init__(self, job: Job) -> None:
        self.job = job

    def update(self, folder: RunFolder, final: bool) -> Findings:
        report = folder.report
        for entry in (*report["stages"], *report["regions"]):
            entry["efficiency"] = _efficiency(entry.get("load"))
        fields: Json = {"efficiency": _efficiency(report.get("load")), "phases": [], "phase_model": None}
        verdict = {"sentence": "No region has been replayed yet.", "losses": []}
        return Findings(fields | {"waiting": [], "critical_path": [], "verdict": verdict, "predicted": None})
