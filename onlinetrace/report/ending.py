"""A bad ending: a crash, an abort, a kill or a hang. Whatever shows a report shows this first."""

from onlinetrace.model.endings import EndedRank
from onlinetrace.model.notices import ReportWarning
from onlinetrace.model.report import Report
from onlinetrace.report import words
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.warning_order import by_importance
from onlinetrace.report.wording.endings import sentences
from onlinetrace.store.folder import RunFolder

_MOST_RANKS = 8


def section(folder: RunFolder) -> Section | None:
    report = folder.report
    if not report.bad_ending:
        return None
    ranks = report.ending.ranks if report.ending else []
    rows = [
        [str(ended.rank), _how(ended), words.seconds(ended.time), _where(ended)]
        for ended in ranks[:_MOST_RANKS]
    ]
    # Of one rank, the sentence says it all.
    tables = [Table(["Rank", "Ended by", "At", "Where"], "llrl", rows)] if len(rows) > 1 else []
    notes = words.shortened_note(len(rows), len(ranks), "rank", "earliest")
    return Section(_title(report), sentences(report), tables, notes=notes)


def first_to_end(report: Report) -> int | None:
    return report.ending.ranks[0].rank if report.ending else None


def other_warnings(report: Report) -> list[ReportWarning]:
    """Without those that the ending has told, and with the job's own first."""
    told = ["interrupted", "stale"] if report.bad_ending else []
    if report.hang:
        told.append("hang")
    return by_importance([warning for warning in report.warnings if warning.code not in told])


def _title(report: Report) -> str:
    running = report.state == "running"
    if report.bad_ending == "hang":
        return "The job hangs" if running else "The job hung"
    return "The job has lost ranks" if running else "The job ended badly"


def _how(ended: EndedRank) -> str:
    if ended.how == "aborted":
        return "MPI_Abort"
    if ended.signal:
        return ended.signal
    return "an unknown cause" if ended.exit_status is None else f"exit status {ended.exit_status}"


def _where(ended: EndedRank) -> str:
    if not ended.call:
        return words.UNKNOWN
    return f"{'in' if ended.in_call else 'after'} {words.call_at(ended.call, ended.code)}"
