"""The time in each function, in several runs."""

import math

from onlinetrace.compare.differences import Difference, Timed, gap_and_change, largest_first
from onlinetrace.compare.run import Run
from onlinetrace.model.work import MOST_BY_OWN_TIME


class FunctionTime(Timed):
    error: float  # from sampling


class FunctionDifference(Difference[FunctionTime], frozen=True):
    """Where a report does not list the function, the gap is the least that it can be."""

    name: str
    error: float


def function_times(run: Run) -> dict[str, FunctionTime]:
    """By name. Empty if the run has no samples."""
    times: dict[str, FunctionTime] = {}
    for function in run.report.functions if run.report.findings.breakdown else ():
        if not function.share:
            continue
        sums = times.setdefault(function.name, FunctionTime(0.0, 0.0))
        sums.time += function.share * _computing(run)
        sums.error = math.hypot(sums.error, function.error * _computing(run))
    return times


def compare_functions(a: Run, b: Run) -> list[FunctionDifference]:
    ours, theirs = function_times(a), function_times(b)
    rows = []
    for name, listed in (ours | theirs).items() if ours and theirs else ():
        x, y = ours.get(name), theirs.get(name)
        before, after = x or _unlisted(a, listed), y or _unlisted(b, listed)
        gap, change = gap_and_change(before, after)
        error = math.hypot(before.error, after.error)
        rows.append(FunctionDifference(x, y, gap, change if x and y else None, name, error))
    return largest_first(rows)


def _computing(run: Run) -> float:
    """The mean rank's seconds that the functions' shares are of. Earlier releases did not keep that figure."""
    if sampling := run.report.sampling:
        return sampling.outside_mpi / run.report.counted_ranks
    return run.elapsed * (run.report.findings.breakdown or {}).get("compute", 0)


def _unlisted(run: Run, in_other_run: FunctionTime) -> FunctionTime:
    """As near to its time in the other run as it can be, given that a report lists its largest functions."""
    shares = [function.share for function in run.report.functions]
    most = min(*shares[:MOST_BY_OWN_TIME], max(1 - sum(shares), 0)) * _computing(run)
    return FunctionTime(min(in_other_run.time, most), 0.0)
