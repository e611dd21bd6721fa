"""The sections that name the code: functions, marks, parallel regions and files."""

from collections import defaultdict
from pathlib import PurePath

from onlinetrace.model.findings import NEARLY_ALL
from onlinetrace.model.work import LEAST_FOR_A_CLAIM, Accesses, Function
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.summary import total_time
from onlinetrace.report.words import (
    UNKNOWN,
    clipped,
    code,
    largest,
    number,
    percent,
    percent_of,
    seconds,
    shortened_note,
    size,
    where,
)
from onlinetrace.store.folder import RunFolder

_MOST_FUNCTIONS, _MOST_CALLERS, _MOST_MARKS, _MOST_FILES = 8, 6, 10, 5
_NOTABLE, _MUCH_IN_KERNEL = 0.05, 0.2
_LONGEST_NAME = 80
_SLIGHT_IO = 0.001  # of the ranks' time


def functions(folder: RunFolder) -> Section | None:
    report = folder.report
    if not (shown := _shown_functions(report.functions)):
        return None
    if report.sampling and report.sampling.samples < LEAST_FOR_A_CLAIM:
        return Section("Functions", notes=["The run has too few samples to say. Run it for longer."])
    rows = [
        [
            percent(function.share),
            f"±{100 * function.error:.1f}",
            percent(function.total),
            code(function.name),
            where(function) or UNKNOWN,
            _callers(function),
            _remarks(function),
        ]
        for function in shown
    ]
    columns = ["Own", "Error", "Total", "Function", "Where", "Called from", "Note"]
    table = Table(columns, "rrrllll", rows, shares=[function.share for function in shown])
    notes = [
        "Shares of all threads' CPU time outside MPI. A total includes the callees. Errors are in points, at 95%."
    ]
    if in_mpi := _callers_of_mpi(report.functions):
        notes.append(f"Of all CPU time, {in_mpi}.")
    return Section("Functions", tables=[table.without_empty_columns()], notes=notes)


def functions_and_lines(folder: RunFolder) -> Section | None:
    if (section := functions(folder)) and section.tables:
        shown = largest(folder.report.lines, 0, _MOST_FUNCTIONS)
        rows = [
            [
                percent(line.share),
                f"±{100 * line.error:.1f}",
                f"{PurePath(line.file).name}:{line.line}",
                code(line.function),
            ]
            for line in shown
        ]
        columns = ["With libraries", "Error", "Line", "Function"]
        section.tables.append(Table(columns, "rrll", rows, shares=[line.share for line in shown]))
    return section


def _shown_functions(listed: list[Function]) -> list[Function]:
    """Those with most time of their own, and then the application's with most in their callees."""
    shown = largest(listed, 1, _MOST_FUNCTIONS)
    callers = [
        function for function in listed[len(shown) :] if function.own and (function.total or 0) >= _NOTABLE
    ]
    # One that every stack passes through says nothing.
    callers = sorted(
        (function for function in callers if function.callers), key=lambda function: -(function.total or 0)
    )
    return shown + callers[:_MOST_CALLERS]


def _callers(function: Function) -> str:
    callers = [caller for caller in function.callers[:2] if caller.share >= _NOTABLE]
    if len(callers) == 1 and callers[0].share > NEARLY_ALL:
        return code(callers[0].name)
    return ", ".join(f"{code(caller.name)} {caller.share:.0%}" for caller in callers)


def _remarks(function: Function) -> str:
    remarks = [f"calls {code(function.native)}"] if function.native else []
    if (function.system or 0) >= _MUCH_IN_KERNEL:
        remarks.append(f"{function.system:.0%} in the kernel")
    if function.own and function.vector is not None:
        remarks.append(f"{function.vector:.0%} vectorised" if function.vector else "not vectorised")
    return ", ".join(remarks)


def _callers_of_mpi(listed: list[Function]) -> str:
    """Such as `18.0% is in the MPI calls of exchange`. A function gives way to a callee that has most of its part."""
    notable = [function for function in listed if function.own and (function.in_mpi or 0) >= _NOTABLE]
    passed_on = defaultdict[str, float](float)
    for function in notable:
        for caller in function.callers[:1]:
            passed_on[caller.name] += function.in_mpi or 0
    innermost = [function for function in notable if passed_on[function.name] < (function.in_mpi or 0) / 2]
    innermost.sort(key=lambda function: -(function.in_mpi or 0))
    return ", and ".join(
        f"{percent(function.in_mpi)} is in the MPI calls of {code(function.name)}"
        for function in innermost[:2]
    )


def marks(folder: RunFolder) -> Section | None:
    report = folder.report
    if not report.marks:
        return None
    rows = [
        [
            clipped(mark.name, _LONGEST_NAME),
            percent_of(mark.time, total_time(report)),
            number(mark.count),
            seconds(mark.time),
            percent(mark.efficiency),
        ]
        for mark in report.marks[:_MOST_MARKS]
    ]
    table = Table(["Mark", "Of the run", "Count", "Time", "Efficiency"], "lrrrr", rows)
    notes = shortened_note(len(rows), len(report.marks), "mark")
    return Section("Marks, over all ranks", tables=[table], notes=notes)


def parallel_regions(folder: RunFolder) -> Section | None:
    if not (openmp := folder.report.openmp) or openmp.threads < 2:
        return None
    rows = [
        [
            code(region.code),
            number(region.count),
            seconds(region.time),
            *(
                percent_of(time, openmp.thread_time)
                for time in (region.useful, region.imbalance, region.runtime, region.serial)
            ),
        ]
        for region in openmp.regions[:_MOST_FUNCTIONS]
    ]
    columns = ["Region", "Count", "Time", "Useful", "Imbalance", "Scheduling", "Serial before"]
    notes = [f"Shares are of all threads' time. A rank has up to {openmp.threads} threads."]
    notes += shortened_note(len(rows), len(openmp.regions), "region")
    return Section("Parallel regions, over all ranks", tables=[Table(columns, "lrrrrrr", rows)], notes=notes)


def io(folder: RunFolder) -> Section | None:
    report = folder.report
    if not (totals := report.io) or not (
        totals.bytes_written or totals.time > _SLIGHT_IO * total_time(report)
    ):
        return None
    rows = [_io_row(_from_end(file.path), file) for file in totals.files[:_MOST_FILES]]
    if len(rows) > 1:
        rows.append(_io_row("All files", totals))
    return Section("I/O, over all ranks", tables=[Table(["File", "Time", "Read", "Written"], "lrrr", rows)])


def _io_row(name: str, accesses: Accesses) -> list[str]:
    return [name, seconds(accesses.time), size(accesses.bytes_read), size(accesses.bytes_written)]


def _from_end(path: str) -> str:
    return clipped(path[::-1], _LONGEST_NAME)[::-1]
