"""One job's line: who ran what, the core-hours that it lost, and the cause."""

import os
from pathlib import Path

from onlinetrace.errors import RunFolderError
from onlinetrace.model.job_rows import JobRow
from onlinetrace.model.report import Report
from onlinetrace.report.wording import endings
from onlinetrace.report.wording.notices.jobs import NO_REPORT
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder

_LONGEST_TEXT = 1000  # so that 200,000 rows fit in memory
_LARGEST_FIGURE = 10**18  # Parquet's integers have 64 bits, and sums must stay finite
_HOUR = 3600


def read_row(path: str) -> JobRow:
    """Never raises for what is in the folder."""
    folder = as_unicode(path)
    if os.path.isdir(path) and os.access(path, os.X_OK) and not layout.has_report(Path(path)):
        return JobRow(folder, "no_report", cause=NO_REPORT)
    try:
        row = _row(folder, RunFolder(path).report)
        _check_figures(row)
    except RunFolderError as error:
        return JobRow(folder, "damaged", cause=_text(str(error)))
    return row


def as_unicode(text: str) -> str:
    """A file's name need not be Unicode, but Parquet's text and a page must."""
    return text.encode(errors="backslashreplace").decode()


def _text(text: str | None) -> str | None:
    return text and as_unicode(text)[:_LONGEST_TEXT]


def _row(folder: str, report: Report) -> JobRow:
    job, efficiency = report.job, report.findings.efficiency
    core_seconds, lost_seconds = _core_seconds(report)
    # Where devices work, cores are meant to wait. And without `load`, all the time is only unexplained.
    is_loss_known = report.load and not (efficiency and efficiency.device)
    kind, cause = _cause(report)
    if age := endings.age_clause(report):
        cause = f"It is running{age}. {cause or ''}".strip()
    return JobRow(
        folder=folder,
        state=report.state,
        user=_text(job.user),
        account=_text(job.account),
        scheduler_id=_text(job.scheduler_id),
        program=_text(report.program),
        build_id=_text(job.build_id),
        started=_text(job.started),
        tags={_text(name) or "": _text(value) or "" for name, value in job.tags.items()},
        exit_status=job.exit_status,
        peak_memory=job.peak_memory,
        ranks=report.ranks,
        elapsed=report.elapsed,
        efficiency=efficiency.parallel if efficiency else None,
        core_hours=core_seconds / _HOUR,
        lost_core_hours=lost_seconds / _HOUR if is_loss_known and lost_seconds is not None else None,
        kind=_text(kind),
        cause=_text(cause),
    )


def _check_figures(row: JobRow) -> None:
    """One senseless report must not spoil the sums and the table of all."""
    for name in "exit_status", "peak_memory", "elapsed", "efficiency", "core_hours", "lost_core_hours":
        least = -_LARGEST_FIGURE if name == "exit_status" else 0
        if not least <= (getattr(row, name) or 0) <= _LARGEST_FIGURE:
            raise RunFolderError(f"{Path(row.folder, layout.REPORT)} is damaged: its {name} is out of range.")


def _core_seconds(report: Report) -> tuple[float, float | None]:
    """Those that the job had, and those that it lost. What tracing took is not the job's loss."""
    if (cores := report.cores) and report.findings.cores and (shares := report.findings.cores.breakdown):
        given = cores.given * report.elapsed
        had = 1 if cores.reserved else 1 - shares.get("idle", 0)
        return had * given, max(had - shares.get("compute", 0) - shares.get("onlinetrace", 0), 0) * given
    of_threads = max(report.ranks * report.elapsed, report.openmp.thread_time if report.openmp else 0)
    useful = _useful_share(report)
    return of_threads, None if useful is None else min(max(1 - useful, 0), 1) * of_threads


def _useful_share(report: Report) -> float | None:
    """Of the time of the ranks and their OpenMP threads, for a run whose cores are not known."""
    efficiency, shares = report.findings.efficiency, report.findings.breakdown
    useful = efficiency.parallel if efficiency else None
    if shares:
        useful = shares.get("compute", 0) + shares.get("onlinetrace", 0)
    has_threads = report.openmp and report.openmp.threads > 1
    if useful is not None and has_threads and efficiency and efficiency.hybrid is not None:
        return min(useful, efficiency.hybrid)
    return useful


def _cause(report: Report) -> tuple[str | None, str | None]:
    """Its kind and its sentence. A bad ending comes before any loss."""
    if kind := report.bad_ending:
        # A hang's first sentence says only how long it lasted, and its second says where.
        return kind, " ".join(endings.sentences(report)[: 2 if kind == "hang" else 1])
    if verdict := report.findings.verdict:
        return verdict.advised[0].kind if verdict.advised else None, verdict.sentence or None
    return None, None
