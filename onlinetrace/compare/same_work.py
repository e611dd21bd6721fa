"""Whether two runs are of one program, and did the same work."""

from collections import defaultdict
from pathlib import PurePosixPath

from onlinetrace.compare.places import Side
from onlinetrace.compare.run import Run
from onlinetrace.model.calls import call_info
from onlinetrace.model.notices import Notice

# With fewer of the calls in common, or this much more of them in one run, the user should know.
_LEAST_MATCHED, _OTHER_WORK = 0.5, 0.05
_ENTRY_POINTS = {"main", "MAIN__", "<module>"}


def unlike(a: Side, b: Side) -> Notice | None:
    by_function = a.run.lacks_edges or b.run.lacks_edges
    counts = _counts(a, by_function), _counts(b, by_function)
    ours, theirs = (sum(count[key] for key in counts[0].keys() & counts[1].keys()) for count in counts)
    matched = min(
        part / (sum(count.values()) or 1) if count else 1
        for part, count in zip((ours, theirs), counts, strict=True)
    )
    if matched < _LEAST_MATCHED:
        return Notice("programs_differ", "calls")
    same_work = not ours or abs(theirs / ours - 1) <= _OTHER_WORK
    # Small programs look alike, so one under another name must also do the same.
    same_executable = a.run.program.executable == b.run.program.executable
    akin = _names(a.run) & _names(b.run) or (by_function and same_executable)
    if not (akin or (same_work and matched >= 1 - _OTHER_WORK)):
        return Notice("programs_differ", "files")
    return None if same_work else Notice("work_differs", figures={"ratio": theirs / ours})


def _counts(side: Side, by_function: bool) -> dict[str, float]:
    """Of calls, by place or by MPI function. Polls do not count: their number depends on how long the wait was."""
    run = side.run
    rows: list[tuple[str, str | None, int]]
    if by_function:
        rows = [(call, call, totals.count) for call, totals in run.report.calls.items()]
    else:
        rows = [(side.key(edge.site), run.sites[edge.site].call, edge.count) for edge in side.edges]
    counts: dict[str, float] = defaultdict(float)
    for key, call, count in rows:
        if call and not call_info(call).poll:
            counts[key] += run.per_rank(count)
    return counts


def _names(run: Run) -> set[str]:
    """Those of the files that call MPI, and of the functions other than `main`."""
    sites = (site for site in run.sites.values() if site.call in run.report.calls)
    names = {name for site in sites for name in (site.file, site.module, site.function) if name}
    return {PurePosixPath(name).name for name in names} - _ENTRY_POINTS
