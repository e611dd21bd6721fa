"""The words for a hang, and for ranks that aborted or died."""

from onlinetrace.model.calls import call_info
from onlinetrace.model.endings import EndedRank, Hang, StuckRanks
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import RankList
from onlinetrace.model.report import Report
from onlinetrace.report.wording.ranks import short_list, who
from onlinetrace.units import format_time, several

_MOST_GROUPS, _MOST_PEERS = 6, 4  # that a person would read
_NOT_WAITING = {
    "stopped": "stopped by a signal or a debugger",
    "finalized": "in or past MPI_Finalize",
    "aborted": "in MPI_Abort",
    "died": "dead",
}


def put_in_words(measured: Measured) -> None:
    """An earlier release left out the counts that the words need, so its words stay unless they are empty."""
    if (ending := measured.ending) and (ending.count is not None or not ending.sentence):
        ending.sentence = how_it_ended(ending.ranks[0], (ending.count or len(ending.ranks)) - 1)
    if hang := measured.hang:
        for group in hang.groups:
            if group.waiting_for_count is not None or not group.text:
                group.text = _where_stuck(group)
        if any(group.waiting_for_count is not None for group in hang.groups) or not any(hang.lines):
            hang.lines = hang_lines(hang)


def how_it_ended(first: EndedRank, followers: int) -> str:
    if first.how == "aborted":
        what = "called MPI_Abort"
    else:
        how = "ended unexpectedly"
        if first.signal:
            how = f"was ended by {first.signal}"
        elif first.exit_status is not None:
            how = f"exited with status {first.exit_status}"
        what = f"{how} {'in' if first.in_call else 'after'} {first.call or 'an MPI call'}"
        if first.call in ("process_start", "process_exit") and not (first.rank or followers):
            return f"The program {how}, {first.time:.1f} s into the run."
    others = f", and {several(followers, 'other rank')} followed" if followers > 0 else ""
    return f"Rank {first.rank} {what}{_at(first.code)}, {first.time:.1f} s into the run{others}."


def hang_lines(hang: Hang) -> list[str]:
    return [_headline(hang), *map(_where_stuck, hang.groups[:_MOST_GROUPS])]


def _headline(hang: Hang) -> str:
    time = f"{hang.duration:.0f} s"
    if not hang.whole_job:
        return f"Part of the job hangs: ranks have waited {time} for others that cannot answer."
    if any(call_info(group.call or "").role == "io" for group in hang.groups):
        return f"The job hangs, or its I/O is very slow: no rank has got further for {time}."
    if any(group.state == "polling" for group in hang.groups):
        return (
            f"No MPI call has completed for {time}. The job hangs, unless ranks work between "
            "their polls too little to be measured."
        )
    return f"The job seems to hang: no rank has got further for {time}."


def _where_stuck(group: StuckRanks) -> str:
    ranks = who(RankList(group.ranks, group.count)).capitalize()
    if group.state in _NOT_WAITING:
        return f"{ranks}: {_NOT_WAITING[group.state]}."
    tag = "" if group.tag is None else f" (tag {group.tag})"
    return f"{ranks}: {group.state} in {group.call or 'an MPI call'}{_at(group.code)}{_for_whom(group)}{tag}."


def _for_whom(group: StuckRanks) -> str:
    if group.waiting_for is None:
        return ""
    if not group.waiting_for:
        return ", though every member has entered a collective there"
    if group.waiting_for.isdecimal():
        return f", for rank {group.waiting_for}"
    if len(group.peers) == group.count <= _MOST_PEERS:
        return "".join(f", rank {pair.rank} for rank {pair.peer}" for pair in group.peers)
    return f", for ranks {short_list(group.waiting_for, group.waiting_for_count)}"


def _at(code: str | None) -> str:
    return f" at {code}" if code else ""


def sentences(report: Report) -> list[str]:
    """What went wrong, the cause before its effects. Empty for a job that goes well."""
    hang, end = _of_hang(report), _of_end(report)
    return hang + end if report.bad_ending == "hang" else end + hang


def _of_hang(report: Report) -> list[str]:
    if not (hang := report.hang):
        return []
    if report.state == "running":
        return list(hang.lines)
    what = "no rank got further" if hang.whole_job else "some ranks waited for others that could not answer"
    return [f"From {hang.since:.1f} s into the run, {what} for {hang.duration:.0f} s.", *hang.lines[1:]]


def _of_end(report: Report) -> list[str]:
    said = {warning.code: warning.message for warning in report.warnings}
    if report.ending:
        said["interrupted"] = report.ending.sentence
    lines = [said[code] for code in ("interrupted", "stale") if code in said]
    if not lines and report.state == "interrupted":
        return [f"The job was interrupted after {format_time(report.elapsed)}."]
    return lines
