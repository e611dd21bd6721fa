"""The words for a hang, and for ranks that aborted or died."""

from onlinetrace.model.measured import Measured
from onlinetrace.model.report import Report
from onlinetrace.units import format_time


def put_in_words(measured: Measured) -> None:
    """TRANSITION: sets `ending.sentence`, `hang.lines` and each group's `text`."""


def sentences(report: Report) -> list[str]:
    """What went wrong, the cause before its effects. Empty for a job that goes well."""
    hang, end = _of_hang(report), _of_end(report)
    return hang + end if report.bad_ending == "hang" else end + hang


def _of_hang(report: Report) -> list[str]:
    if not (hang := report.hang):
        return []
    if report.state == "running":
        return list(hang.lines)
    who = "no rank got further" if hang.whole_job else "some ranks waited for others that could not answer"
    return [f"From {hang.since:.1f} s into the run, {who} for {hang.duration:.0f} s.", *hang.lines[1:]]


def _of_end(report: Report) -> list[str]:
    said = {warning.code: warning.message for warning in report.warnings}
    if report.ending:
        said["interrupted"] = report.ending.sentence
    lines = [said[code] for code in ("interrupted", "stale") if code in said]
    if not lines and report.state == "interrupted":
        return [f"The job was interrupted after {format_time(report.elapsed)}."]
    return lines
