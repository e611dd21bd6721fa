"""Writes the three files of a Paraver trace."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.paraver.labels import Labels, numbered
from onlinetrace.export.paraver.records import Records
from onlinetrace.export.pieces import output


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    labels = Labels(excerpt)
    stem.with_suffix(".pcf").write_text(labels.pcf(), "utf-8")
    stem.with_suffix(".row").write_text(labels.row(), "utf-8")
    with output(stem.with_suffix(".prv"), compress) as file:
        file.write(_header(excerpt, labels).encode())
        for text, fraction in Records(excerpt, labels).batches():
            file.write(text)
            done(fraction)


def _header(excerpt: Excerpt, labels: Labels) -> str:
    date = datetime.fromisoformat(excerpt.folder.report["updated"]).strftime("%d/%m/%Y at %H:%M")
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
