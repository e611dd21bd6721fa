"""All the jobs under some folders, with the most core-hours lost first."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from onlinetrace.errors import InputError
from onlinetrace.jobs.row import as_unicode, read_row
from onlinetrace.jobs.search import Search
from onlinetrace.model.job_rows import JobListing
from onlinetrace.model.notices import Notice, ReportWarning
from onlinetrace.report.wording.notices.jobs import WORDS
from onlinetrace.report.wording.templates import filled, key_of

_MOST_NAMED = 3
_READERS, _BATCH = 4, 50  # threads, which overlap the waits for a file system; and the runs of each turn


def list_jobs(places: Sequence[Path], done: Callable[[float], None]) -> JobListing:
    """`done` is told the share that has been read."""
    search, rows = Search(), []
    runs = search.runs(places)
    batches = (runs[first : first + _BATCH] for first in range(0, len(runs), _BATCH))
    with ThreadPoolExecutor(_READERS) as pool:
        for batch in pool.map(lambda paths: list(map(read_row, paths)), batches):
            rows += batch
            done(len(rows) / len(runs))
    warnings = [_unreadable(search.unreadable)] if search.unreadable else []
    if not rows:
        why = warnings[0].message if warnings else "Give run folders, archives, or folders that hold some."
        raise InputError(f"No run was found in {', '.join(map(str, places[:_MOST_NAMED]))}. {why}")
    rows.sort(key=lambda row: (row.lost_core_hours is None, -(row.lost_core_hours or 0), row.folder))
    core_hours, lost = sum(row.core_hours or 0 for row in rows), sum(row.lost_core_hours or 0 for row in rows)
    return JobListing(rows, core_hours, lost, warnings)


def _unreadable(folders: list[str]) -> ReportWarning:
    notice = Notice(
        "unreadable",
        "many" if len(folders) > _MOST_NAMED else "",
        figures={"count": len(folders)},
        quoted={"folders": as_unicode(", ".join(folders[:_MOST_NAMED]))},
    )
    return ReportWarning(notice.code, filled(WORDS[key_of(notice)], notice), [notice])
