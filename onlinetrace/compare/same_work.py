"""Whether two runs are of one program, and did the same work."""

from collections import defaultdict
from pathlib import PurePosixPath

from onlinetrace.compare.places import Side
from onlinetrace.compare.run import Json, Run, warning
from onlinetrace.model.calls import call_info

# With fewer of the calls in common, or this much more of them in one run, the user should know.
_LEAST_MATCHED, _OTHER_WORK = 0.5, 0.05
_ENTRY_POINTS = {"main", "MAIN__", "<module>"}


def unlike(a: Side, b: Side) -> list[Json]:
    """Judged by the calls at each place, polls aside: their number depends on how long the wait was."""
    counts: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    by_function = a.run.lacks_edges or b.run.lacks_edges
    for side, count in zip((a, b), counts, strict=True):
        for name, call, number in _counts(side, by_function):
            if not call_info(call).poll:
                count[name] += number / side.run.seen_ranks
    ours, theirs = (sum(count[name] for name in counts[0].keys() & counts[1].keys()) for count in counts)
    matched = min(
        part / (sum(count.values()) or 1) if count else 1
        for part, count in zip((ours, theirs), counts, strict=True)
    )
    same_work = not ours or abs(theirs / ours - 1) <= _OTHER_WORK
    if matched < _LEAST_MATCHED:
        return [
            warning(
                "programs_differ",
                "These are different programs: most calls of one have no match in the other.",
            )
        ]
    # Small programs look alike, so one under another name must also do the same.
    akin = _have_a_name_in_common(a.run, b.run) or (by_function and a.run.executable == b.run.executable)
    if not (akin or (same_work and matched >= 1 - _OTHER_WORK)):
        return [
            warning("programs_differ", "These are different programs: they have other files and other calls.")
        ]
    if not same_work:
        message = (
            f"B made {theirs / ours:.2f} times as many calls as A, so they may not have done the same work."
        )
        return [warning("work_differs", message)]
    return []


def _counts(side: Side, by_function: bool) -> list[tuple[str, str, float]]:
    """Places, or MPI functions, each with its function and the number of calls."""
    run = side.run
    if by_function:
        return [(call, call, sums["count"]) for call, sums in run.report["calls"].items()]
    edges = ((edge, run.sites.get(edge["site"], {}).get("call")) for edge in run.detail["edges"])
    return [(side.names[edge["site"]], call, edge["count"]) for edge, call in edges if call]


def _have_a_name_in_common(a: Run, b: Run) -> bool:
    """That of a file that calls MPI, or of a function other than `main`."""
    ours, theirs = (
        {
            PurePosixPath(name).name
            for site in run.sites.values()
            if site["call"] in run.report["calls"]
            for name in (site.get("file"), site.get("module"), site.get("function"))
            if name
        }
        for run in (a, b)
    )
    return bool(ours & theirs - _ENTRY_POINTS)
