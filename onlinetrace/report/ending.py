"""A bad ending: a crash, an abort, a kill or a hang. Whatever shows a report shows this first."""

from onlinetrace.model.endings import EndedRank
from onlinetrace.model.notices import ReportWarning
from onlinetrace.model.report import Report
from onlinetrace.report import words
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.stacks import frames_table, stack_tables
from onlinetrace.report.warning_order import by_importance
from onlinetrace.report.wording.endings import ENDING_WARNINGS, sentences, where_ended
from onlinetrace.store.folder import RunFolder

_MOST_RANKS, _MOST_STACKS, _MOST_FRAMES = 8, 8, 16


def section(
    folder: RunFolder, most_stacks: int = _MOST_STACKS, most_frames: int = _MOST_FRAMES
) -> Section | None:
    report = folder.report
    if not report.bad_ending:
        return None
    ranks = report.ending.ranks if report.ending else []
    rows = [
        [str(ended.rank), _how(ended), words.seconds(ended.time), where_ended(ended) or words.UNKNOWN]
        for ended in ranks[:_MOST_RANKS]
    ]
    ending, tables, notes = report.ending, [], []
    if report.bad_ending == "hang" and report.hang:
        tables = stack_tables(report.hang.stacks[:most_stacks], most_frames)
        notes = words.shortened_note(len(tables), len(report.hang.stacks), "stack", "likeliest")
    elif ending and not ending.is_from_outside:
        if any(frame.own for frame in ranks[0].stack):
            tables.append(frames_table(f"The stack of rank {ranks[0].rank}", ranks[0].stack, most_frames))
        # Of one rank, the sentence says it all.
        tables += [Table(["Rank", "Ended by", "At", "Where"], "llrl", rows)] if len(rows) > 1 else []
        notes = words.shortened_note(len(rows), len(ranks), "rank", "earliest")
    return Section(_title(report), sentences(report), tables, notes=notes)


def first_to_end(report: Report) -> int | None:
    return report.ending.ranks[0].rank if report.ending else None


def other_warnings(report: Report) -> list[ReportWarning]:
    """Without those that the ending has told, and with the job's own first."""
    told = list(ENDING_WARNINGS) if report.bad_ending else []
    if report.hang:
        told.append("hang")
    return by_importance([warning for warning in report.warnings if warning.code not in told])


def _title(report: Report) -> str:
    running = report.state == "running"
    if report.bad_ending == "hang":
        return "The job hangs" if running else "The job hung"
    if report.ending and report.ending.is_from_outside:
        return "The job was cut short"
    if not report.ending and report.warning("left_for_memory"):
        return "The job was short of memory"
    return "The job has lost ranks" if running else "The job ended badly"


def _how(ended: EndedRank) -> str:
    if ended.how == "aborted":
        return "MPI_Abort"
    if ended.signal:
        return ended.signal
    return "an unknown cause" if ended.exit_status is None else f"exit status {ended.exit_status}"
