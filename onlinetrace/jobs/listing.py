"""All the jobs under some folders, with the most core-hours lost first."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.jobs.row import read_row
from onlinetrace.jobs.search import Search
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_MOST_NAMED = 3
_READERS, _BATCH = 4, 50  # threads, which overlap the waits for a file system; and the runs of each turn


def list_jobs(places: Sequence[Path], done: Callable[[float], None]) -> Json:
    """`done` is told the share that has been read."""
    search, rows = Search(), []
    runs = search.runs(places)
    batches = (runs[first : first + _BATCH] for first in range(0, len(runs), _BATCH))
    with ThreadPoolExecutor(_READERS) as pool:
        for batch in pool.map(lambda paths: list(map(read_row, paths)), batches):
            rows += batch
            done(len(rows) / len(runs))
    warnings = []
    if closed := search.unreadable:
        named = ", ".join(closed[:_MOST_NAMED]) + " and others" * (len(closed) > _MOST_NAMED)
        message = f"{several(len(closed), 'folder')} could not be read: {named}."
        warnings.append({"code": "unreadable", "message": message.encode(errors="backslashreplace").decode()})
    if not rows:
        why = warnings[0]["message"] if warnings else "Give run folders, archives, or folders that hold some."
        raise InputError(f"No run was found in {', '.join(map(str, places[:_MOST_NAMED]))}. {why}")
    rows.sort(key=lambda row: (row["lost_core_hours"] is None, -(row["lost_core_hours"] or 0), row["folder"]))
    sums = {name: sum(row[name] or 0 for row in rows) for name in ("core_hours", "lost_core_hours")}
    return {"jobs": rows, **sums, "warnings": warnings}
