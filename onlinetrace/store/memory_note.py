"""The note that a host's supervisor leaves in the run folder when our other processes have gone for lack of memory.

Each line has a time in the run, and then a rank that the kernel killed, or -1 for our going. No report can
follow it, so every reader adds what it says, and has the words for that here.
"""

from onlinetrace.model.endings import EndedRank, Ending
from onlinetrace.model.findings import Verdict
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice, ReportWarning
from onlinetrace.model.report import Report
from onlinetrace.units import format_size

LEFT = (
    "Tracing stopped {time:.1f} s into the run, to leave its memory to the job, which had almost none left."
)


def killed_for_memory(killed: EndedRank, measured: Measured) -> str:
    who = "The program" if measured.ranks == 1 else f"Rank {killed.rank}"
    limit = f", at its host's limit of {format_size(measured.memory.limit)}" if measured.memory else ""
    return f"{who} ran out of memory and was killed, {killed.time:.1f} s into the run{limit}."


def add_note(report: Report, note: bytes) -> None:
    """Raises ValueError if it is not one."""
    lines = sorted((float(time), int(rank)) for time, rank in map(bytes.split, note.splitlines()))
    if not lines:
        return
    figures = {"time": lines[0][0]}
    report.warnings = [warning for warning in report.warnings if warning.code != "stale"]
    report.warnings.append(
        ReportWarning("left_for_memory", LEFT.format(**figures), [Notice("left_for_memory", figures=figures)])
    )
    for time, rank in [line for line in lines if line[1] >= 0][:1]:
        killed = EndedRank(rank, "died", time, "SIGKILL", lacked="memory")
        report.ending = Ending([killed], 1, killed_for_memory(killed, report), "out_of_memory")
        report.state = "interrupted"
        report.findings.verdict = Verdict(sentence=report.ending.sentence)
