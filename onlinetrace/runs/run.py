"""One run, as the JSON of its folder."""

import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from onlinetrace.units import several

Json = dict[str, Any]

# Seconds in which the front-end loads its libraries. On a full node that slows the ranks.
START_UP = 3.0


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    report: Json
    detail: Json = field(default_factory=dict)
    sites: dict[str, Json] = field(default_factory=dict)

    @property
    def elapsed(self) -> float:
        return float(self.report["elapsed"])

    @property
    def ranks(self) -> int:
        return int(self.report["ranks"])

    @property
    def seen_ranks(self) -> int:
        """The ranks that the totals are summed over."""
        return max(1, self.ranks - int(self.report.get("missing_ranks") or 0))

    @property
    def finished(self) -> bool:
        return bool(self.report["state"] == "finished")

    @property
    def identity(self) -> tuple[str, float]:
        """Equal for copies of one run folder."""
        return self.report["job"]["started"], self.elapsed

    @property
    def program(self) -> str:
        """Equal for repeats of one experiment, wherever the executable was kept."""
        first, *rest = self.report["job"]["command"]
        return f"{shlex.join([PurePosixPath(first).name, *rest])} on {several(self.ranks, 'rank')}"

    def context(self, metric: str, summary: str = "mean") -> float | None:
        metrics = (self.report.get("context") or {}).get("metrics", {})
        return (metrics.get(metric) or {}).get(summary)

    def call_time(self, call: str) -> float:
        """The mean over ranks."""
        return float(self.report["calls"].get(call, {}).get("time", 0)) / self.seen_ranks

    def about(self) -> Json:
        return {
            "folder": self.name,
            "program": self.program,
            "state": self.report["state"],
            "ranks": self.ranks,
            "hosts": self.report["hosts"],
            "elapsed": self.elapsed,
        }


def warning(code: str, message: str) -> Json:
    return {"code": code, "message": message}


def whole_runs(runs: list[Run]) -> tuple[list[Run], list[Json]]:
    """The runs whose time is that of a whole run, each once, and warnings about the others."""
    kept: dict[tuple[str, float], Run] = {}
    warnings = []
    for run in runs:
        if not run.finished or run.elapsed <= 0:
            warnings.append(warning("unfinished", f"{run.name} is left out: it did not run to its end."))
        elif first := kept.get(run.identity):
            warnings.append(warning("repeated", f"{run.name} is left out: it is the same as {first.name}."))
        else:
            kept[run.identity] = run
    return list(kept.values()), warnings
