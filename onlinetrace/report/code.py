"""The sections that name the code: functions, marks, parallel regions and files."""

from pathlib import PurePath

from onlinetrace.report.sections import Section, Table
from onlinetrace.report.summary import total_time
from onlinetrace.report.words import (
    UNKNOWN,
    clipped,
    code,
    largest,
    number,
    percent,
    seconds,
    shortened_note,
    size,
)
from onlinetrace.store.layout import Json

_MOST_FUNCTIONS, _MOST_MARKS, _MOST_FILES = 8, 10, 5
_LONGEST_NAME = 80
_SLIGHT_IO = 0.001  # of the ranks' time


def functions(report: Json) -> Section | None:
    if not (found := report.get("functions")):
        return None
    shown = largest(found, 1, _MOST_FUNCTIONS)
    rows = [
        [
            percent(each["share"]),
            f"±{100 * each['error']:.1f}",
            code(each["name"]),
            f"{PurePath(each['file']).name}:{each['line']}"
            if each["file"] and each["line"]
            else each["module"] or UNKNOWN,
            code(each.get("native")),
        ]
        for each in shown
    ]
    columns = ["Of compute", "Error", "Function", "Where", "Mostly calls"]
    table = Table(columns, "rrlll", rows, shares=[each["share"] for each in shown])
    note = "Each function's own time, from samples. Errors are in points, at 95%."
    return Section("Functions", tables=[table.without_empty_columns()], notes=[note])


def marks(report: Json) -> Section | None:
    if not (found := report.get("marks")):
        return None
    rows = [
        [
            clipped(mark["name"], _LONGEST_NAME),
            percent(_of_the_run(mark["time"], report)),
            number(mark["count"]),
            seconds(mark["time"]),
            percent(mark["efficiency"]),
        ]
        for mark in found[:_MOST_MARKS]
    ]
    table = Table(["Mark", "Of the run", "Count", "Time", "Efficiency"], "lrrrr", rows)
    return Section(
        "Marks, over all ranks", tables=[table], notes=shortened_note(len(rows), len(found), "mark")
    )


def parallel_regions(report: Json) -> Section | None:
    if not (sums := report.get("openmp")) or sums["threads"] < 2:
        return None
    rows = [
        [
            code(region["code"]),
            number(region["count"]),
            seconds(region["time"]),
            *(
                percent(region[name] / sums["thread_time"])
                for name in ("useful", "imbalance", "runtime", "serial")
            ),
        ]
        for region in sums["regions"][:_MOST_FUNCTIONS]
    ]
    columns = ["Region", "Count", "Time", "Useful", "Imbalance", "Scheduling", "Serial before"]
    notes = [f"Shares are of all threads' time. A rank has up to {sums['threads']} threads."]
    notes += shortened_note(len(rows), len(sums["regions"]), "region")
    return Section("Parallel regions, over all ranks", tables=[Table(columns, "lrrrrrr", rows)], notes=notes)


def io(report: Json) -> Section | None:
    found = report.get("io")
    if not found or not (found["bytes_written"] or _of_the_run(found["time"], report) >= _SLIGHT_IO):
        return None
    files = found["files"][:_MOST_FILES]
    rows = [
        [
            _from_end(each["path"]),
            seconds(each["time"]),
            size(each["bytes_read"]),
            size(each["bytes_written"]),
        ]
        for each in [*files, *([found | {"path": "All files"}] if len(files) > 1 else [])]
    ]
    return Section("I/O, over all ranks", tables=[Table(["File", "Time", "Read", "Written"], "lrrr", rows)])


def _of_the_run(time: float, report: Json) -> float:
    return time / max(total_time(report), 1e-9)


def _from_end(path: str) -> str:
    return clipped(path[::-1], _LONGEST_NAME)[::-1]
