"""Writes the three files of a Paraver trace."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.paraver.labels import Labels, numbered
from onlinetrace.export.paraver.records import MOMENTS, Records
from onlinetrace.export.pieces import output
from onlinetrace.store.spill import new_column


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    excerpt = _without_ties(excerpt)
    labels = Labels(excerpt)
    stem.with_suffix(".pcf").write_text(labels.pcf(), "utf-8")
    stem.with_suffix(".row").write_text(labels.row(), "utf-8")
    with output(stem.with_suffix(".prv"), compress) as file:
        file.write(_header(excerpt, labels).encode())
        for text, fraction in Records(excerpt, labels).batches():
            file.write(text)
            done(fraction)


def _without_ties(excerpt: Excerpt) -> Excerpt:
    """Gives every call and burst at least a nanosecond.

    Paraver reads a thread's events of one moment in any order, and would stay in a call that it had left.
    """
    trace = excerpt.trace
    moved = {name: new_column(len(trace), np.int64) for name in MOMENTS}
    for _, _, thread in trace.threads:
        times = trace.rows["burst_start"][thread.start : thread.start + 1]
        for span in trace.whole_calls(thread.start, thread.stop):
            calls = ~trace.rows["extra"][span]
            start, end = (trace.rows[name][span][calls] for name in ("start", "end"))
            times = np.append(times[-1], np.stack([start, end], axis=1))
            steps = np.arange(len(times))
            times = np.maximum.accumulate(times - steps) + steps
            call = 2 * (np.cumsum(calls) - 1)
            moved["burst_start"][span] = times[call + ~calls]
            moved["start"][span], moved["end"][span] = times[call + 1], times[call + 2]
    return Excerpt(excerpt.folder, excerpt.region, replace(trace, rows=trace.rows | moved))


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
