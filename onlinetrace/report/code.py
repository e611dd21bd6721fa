"""The sections that name the code: functions, marks, parallel regions and files."""

from pathlib import PurePath

from onlinetrace.model.work import Accesses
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
)
from onlinetrace.store.folder import RunFolder

_MOST_FUNCTIONS, _MOST_MARKS, _MOST_FILES = 8, 10, 5
_LONGEST_NAME = 80
_SLIGHT_IO = 0.001  # of the ranks' time


def functions(folder: RunFolder) -> Section | None:
    if not (shown := largest(folder.report.functions, 1, _MOST_FUNCTIONS)):
        return None
    rows = [
        [
            percent(function.share),
            f"±{100 * function.error:.1f}",
            code(function.name),
            f"{PurePath(function.file).name}:{function.line}"
            if function.file and function.line
            else function.module or UNKNOWN,
            code(function.native),
        ]
        for function in shown
    ]
    columns = ["Of compute", "Error", "Function", "Where", "Mostly calls"]
    table = Table(columns, "rrlll", rows, shares=[function.share for function in shown])
    note = "Each function's own time, from samples. Errors are in points, at 95%."
    return Section("Functions", tables=[table.without_empty_columns()], notes=[note])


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
