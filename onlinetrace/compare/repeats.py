"""Which of many runs count, and what makes their times doubtful."""

from statistics import fmean, median_low

from msgspec import Struct

from onlinetrace.compare.run import Run
from onlinetrace.errors import InputError
from onlinetrace.model.notices import Notice

# A run's own warnings that make its time doubtful, the gravest first.
_DOUBTS = ("shared_core", "suspended", "hang", "stall", "missing_ranks", "slow_host", "disturbed", "paused")


class Doubt(Struct):
    """A warning that comes from the runs themselves."""

    code: str
    runs: list[str]
    message: str = ""  # as the first of them has it


Warnings = list[Notice | Doubt]


def whole_runs(runs: list[Run]) -> tuple[list[Run], Warnings]:
    """The runs whose time is that of a whole run, each once, and warnings about the others."""
    kept: dict[object, Run] = {}
    warnings: Warnings = []
    for run in runs:
        if not run.finished or run.elapsed <= 0:
            warnings.append(Notice("unfinished", quoted={"run": run.name}))
        elif first := kept.get(run.identity):
            warnings.append(Notice("repeated", quoted={"run": run.name, "first": first.name}))
        else:
            kept[run.identity] = run
    return list(kept.values()), warnings


def median_run(runs: list[Run]) -> Run:
    middle = median_low(run.elapsed for run in runs)
    return next(run for run in runs if run.elapsed == middle)


def doubts(runs: list[Run]) -> Warnings:
    """One for each kind of warning that the runs have about their times."""
    warnings: Warnings = []
    for code in _DOUBTS:
        if messages := {run.name: said.message for run in runs if (said := run.report.warning(code))}:
            warnings.append(Doubt(code, list(messages), next(iter(messages.values()))))
    return warnings + thinned(runs)


def thinned(runs: list[Run]) -> Warnings:
    names = [run.name for run in runs if run.is_thinned]
    return [Doubt("left_out", names)] if names else []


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
            if (run.program.executable, run.ranks) != (self.typical.program.executable, self.typical.ranks):
                raise InputError(
                    f"{run.name} and {self.typical.name} are not repeats: their programs or ranks differ. "
                    "Give one run, or a folder with the repeats of one."
                )
