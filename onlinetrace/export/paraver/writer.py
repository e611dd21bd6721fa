"""Writes the three files of a Paraver trace."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Columns, rows_at
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.output import output
from onlinetrace.export.paraver.labels import Labels, numbered
from onlinetrace.export.paraver.records import MOMENTS, Records
from onlinetrace.store.ahead import ahead
from onlinetrace.store.spill import AlteredCopy, Column


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    excerpt = _without_ties(excerpt)
    labels = Labels(excerpt)
    stem.with_suffix(".pcf").write_text(labels.pcf(), "utf-8")
    stem.with_suffix(".row").write_text(labels.row(), "utf-8")
    with output(stem.with_suffix(".prv"), compress) as file:
        file.write(_header(excerpt, labels).encode())
        for text, fraction in ahead(Records(excerpt, labels).batches()):
            file.writelines(text)
            done(fraction)


def _without_ties(excerpt: Excerpt) -> Excerpt:
    """Gives every call and burst at least a nanosecond.

    Paraver reads a thread's events of one moment in any order, and would stay in a call that it had left.
    """
    trace = excerpt.trace
    moved: dict[str, Column] = {name: AlteredCopy(trace.rows[name]) for name in MOMENTS}
    reached: dict[int, int] = {}  # by thread
    for span in trace.whole_calls():
        rows = trace.take(
            np.arange(span.start, span.stop), ("extra", *MOMENTS)
        )  # a copy, even of rows in memory
        for thread, part in trace.by_thread(span):
            reached[thread] = _part_moments(
                rows_at(rows, part), reached.get(thread, rows["burst_start"][part][0])
            )
        for name in MOMENTS:
            moved[name][span] = rows[name]
    return Excerpt(excerpt.folder, excerpt.region, replace(trace, rows=trace.rows | moved))


def _part_moments(rows: Columns, since: int) -> int:
    """Moves one thread's moments in place, so that each is after the one before. Returns the last."""
    calls = ~rows["extra"]
    times = np.empty(1 + 2 * np.count_nonzero(calls), np.int64)
    times[0], times[1::2], times[2::2] = since, rows["start"][calls], rows["end"][calls]
    steps = np.arange(len(times))
    times = np.maximum.accumulate(times - steps) + steps
    call = 2 * (np.cumsum(calls) - 1)
    rows["burst_start"][:], rows["start"][:], rows["end"][:] = (
        times[call + ~calls],
        times[call + 1],
        times[call + 2],
    )
    return int(times[-1])


def _header(excerpt: Excerpt, labels: Labels) -> str:
    date = datetime.fromisoformat(excerpt.folder.report.updated).strftime("%d/%m/%Y at %H:%M")
    nodes = numbered(labels.nodes)
    cpus = ",".join(str(len(threads)) for threads in labels.nodes.values())
    tasks = ",".join(
        f"{len(threads)}:{nodes[excerpt.hosts[rank]]}" for rank, threads in labels.threads.items()
    )
    communicators = [
        f"c:1:{number}:{len(members)}:{':'.join(str(labels.tasks[rank]) for rank in members)}\n"
        for number, (_, members) in enumerate(sorted(excerpt.communicators.items()), start=1)
    ]
    return (
        f"#Paraver ({date}):{excerpt.end - excerpt.origin}_ns:{len(nodes)}({cpus}):"
        f"1:{len(labels.tasks)}({tasks}),{len(communicators)}\n{''.join(communicators)}"
    )
