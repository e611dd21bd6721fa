"""A bad ending: a crash, an abort, a kill or a hang. Whatever shows a report shows this first."""

from onlinetrace.model.old_report import hung_first
from onlinetrace.report import words
from onlinetrace.report.sections import Section, Table
from onlinetrace.store.layout import Json

_MOST_RANKS = 8
_WARNINGS = ("interrupted", "stale")  # all that a report without `ending` has to say of it


def sentences(report: Json) -> list[str]:
    """What went wrong, the cause before its effects. Empty for a job that goes well."""
    hang, end = _of_hang(report), _of_end(report)
    return [words.short_names(line) for line in (hang + end if hung_first(report) else end + hang)]


def section(report: Json) -> Section | None:
    if not (lines := sentences(report)):
        return None
    ranks = _ended_ranks(report)
    rows = [
        [str(each["rank"]), _how(each), words.seconds(each["time"]), _where(each)]
        for each in ranks[:_MOST_RANKS]
    ]
    # Of one rank, the sentence says it all.
    tables = [Table(["Rank", "Ended by", "At", "Where"], "llrl", rows)] if len(rows) > 1 else []
    notes = words.shortened_note(len(rows), len(ranks), "rank", "earliest")
    return Section(_title(report), lines, tables, notes=notes)


def first_to_end(report: Json) -> int | None:
    return next((each["rank"] for each in _ended_ranks(report)), None)


def other_warnings(report: Json) -> list[Json]:
    """Without those that the ending has told."""
    told = (*_WARNINGS, "hang") if report.get("hang") else _WARNINGS
    return [warning for warning in report["warnings"] if warning["code"] not in told]


def _ended_ranks(report: Json) -> list[Json]:
    """Those that died or aborted, the first to end first."""
    return list((report.get("ending") or {}).get("ranks") or ())


def _title(report: Json) -> str:
    running = report["state"] == "running"
    if hung_first(report):
        return "The job hangs" if running else "The job hung"
    return "The job has lost ranks" if running else "The job ended badly"


def _of_hang(report: Json) -> list[str]:
    if not (hang := report.get("hang")):
        return []
    if report["state"] == "running":
        return list(hang["lines"])
    who = "no rank got further" if hang["whole_job"] else "some ranks waited for others that could not answer"
    headline = f"From {hang['since']:.1f} s into the run, {who} for {hang['duration']:.0f} s."
    return [headline, *hang["lines"][1:]]


def _of_end(report: Json) -> list[str]:
    said = {warning["code"]: warning["message"] for warning in report["warnings"]}
    if report.get("ending"):
        said["interrupted"] = report["ending"]["sentence"]
    lines = [said[code] for code in _WARNINGS if code in said]
    if not lines and report["state"] == "interrupted":
        return [f"The job was interrupted after {words.seconds(report['elapsed'])}."]
    return lines


def _how(rank: Json) -> str:
    if rank["how"] == "aborted":
        return "MPI_Abort"
    if rank["signal"]:
        return str(rank["signal"])
    return "an unknown cause" if rank["exit_status"] is None else f"exit status {rank['exit_status']}"


def _where(rank: Json) -> str:
    if not rank["call"]:
        return words.UNKNOWN
    return f"{'in' if rank['in_call'] else 'after'} {words.call_at(rank)}"
