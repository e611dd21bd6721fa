"""One run, as the JSON of its folder."""

import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from statistics import fmean, median_low
from typing import Any

from onlinetrace.errors import InputError
from onlinetrace.units import several

Json = dict[str, Any]

# Seconds in which the front-end loads its libraries. On a full node that slows the ranks.
START_UP = 3.0
# A run's own warnings that make its time doubtful, the gravest first.
_DOUBTS = ("shared_core", "suspended", "hang", "stall", "missing_ranks", "slow_host", "disturbed", "paused")
# What a comparison uses, of all that a run may have left out to be small.
_WITH_EDGES = {"edges", "lists", "details"}
_NEEDED = {*_WITH_EDGES, "windows"}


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
    def undisturbed(self) -> float:
        """The time without what tracing and other processes were measured to take."""
        breakdown = self.report.get("breakdown") or {}
        return self.elapsed * float(1 - breakdown.get("onlinetrace", 0) - breakdown.get("off_cpu", 0))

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
        return f"{shlex.join([self.executable, *self.report['job']['command'][1:]])} on {several(self.ranks, 'rank')}"

    @property
    def executable(self) -> str:
        return PurePosixPath(self.report["job"]["command"][0]).name

    @property
    def lacks_edges(self) -> bool:
        """To be small, it left out some pairs of sites. One that it does not list may still have run."""
        return bool(_WITH_EDGES.intersection(self.report.get("left_out") or ()))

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


def median_run(runs: list[Run]) -> Run:
    middle = median_low(run.elapsed for run in runs)
    return next(run for run in runs if run.elapsed == middle)


def doubts(runs: list[Run]) -> list[Json]:
    """The runs' own warnings about their times: one of each kind, marked as such by its `runs`."""
    found = []
    for code in _DOUBTS:
        said = {
            run.name: each["message"]
            for run in runs
            for each in run.report["warnings"]
            if each["code"] == code
        }
        for name, message in list(said.items())[:1]:
            others = f" and {several(len(said) - 1, 'other run')}" if len(said) > 1 else ""
            found.append(warning(code, f"In {name}{others}: {message}") | {"runs": list(said)})
    return found + thinned(runs)


def thinned(runs: list[Run]) -> list[Json]:
    """A warning if some runs left out what a comparison uses."""
    names = [run.name for run in runs if _NEEDED.intersection(run.report.get("left_out") or ())]
    if not names:
        return []
    others = f" and {several(len(names) - 1, 'other run')}" if len(names) > 1 else ""
    message = (
        f"Details were left out of {names[0]}{others}, to save room. Whole times are exact, but only the parts "
        "that all runs list are compared, and noise may not be known."
    )
    return [warning("left_out", message) | {"runs": names}]


class Repeats:
    """One side of a comparison. Its time is the mean of its whole runs, and its parts are the median run's."""

    def __init__(self, runs: list[Run]) -> None:
        whole, warnings = whole_runs(runs)
        self.runs, self.warnings = (whole, warnings) if whole else (runs[:1], [])
        self.typical = median_run(self.runs)
        self.elapsed = fmean(run.elapsed for run in self.runs)
        for run in self.runs:
            if run.elapsed <= 0:
                raise InputError(f"{run.name} has no time to compare yet. Wait for its first window.")
            if (run.executable, run.ranks) != (self.typical.executable, self.typical.ranks):
                raise InputError(
                    f"{run.name} and {self.typical.name} are not repeats: their programs or ranks differ. "
                    "Give one run, or a folder with the repeats of one."
                )

    def about(self) -> Json:
        report = self.typical.report
        return self.typical.about() | {
            "elapsed": self.elapsed,
            "repeats": len(self.runs),
            "efficiency": report.get("efficiency"),
            "breakdown": report.get("breakdown"),
        }
