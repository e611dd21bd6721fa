"""The words for a job that ended badly."""

from msgspec import UNSET

from onlinetrace.model.endings import EndedRank, Ending, culprit_and_callee
from onlinetrace.model.measured import Measured
from onlinetrace.model.report import Report
from onlinetrace.report.wording import hangs
from onlinetrace.report.wording.stacks import place_of
from onlinetrace.store.memory_note import killed_for_memory
from onlinetrace.units import format_time, several

_LACKED = {
    "stack": " Its stack overflowed: unless it recurses for ever, raise `ulimit -s`, or OMP_STACKSIZE for threads.",
    "addresses": " It had been refused memory, under `ulimit -v` or `ulimit -d`.",
}
ENDING_WARNINGS = ("told_to_end", "interrupted", "left_for_memory", "stale")  # which its sentences include
_OF_NO_PLACE = ("process_start", "process_exit")  # calls


def put_in_words(measured: Measured) -> None:
    """An earlier release left out the count that the words need, so its words stay unless they are empty."""
    if (ending := measured.ending) and (ending.count is not None or not ending.sentence):
        ending.sentence = how_it_ended(ending, measured, (ending.count or len(ending.ranks)) - 1)
    if measured.hang:
        hangs.put_in_words(measured.hang)


def how_it_ended(ending: Ending, measured: Measured, followers: int) -> str:
    first = ending.ranks[0]
    if ending.cause == "hang":
        return "It was then ended, as on_hang is `end`."
    if ending.is_from_outside:
        return _from_outside(ending, measured)
    if first.lacked == "memory":
        return killed_for_memory(first, measured)
    who = "The program" if measured.ranks == 1 and not measured.job.mpi else f"Rank {first.rank}"
    others = f", and {several(followers, 'other rank')} followed" if followers > 0 else ""
    if first.how == "finalized" and len(ending.ranks) > 1:
        others = f", and rank {ending.ranks[1].rank} then failed in a collective that needed it"
    what = " ".join(filter(None, [_what(first, ending), where_ended(first)]))
    return f"{who} {what}, {first.time:.1f} s into the run{others}.{_LACKED.get(first.lacked or '', '')}"


def _what(first: EndedRank, ending: Ending) -> str:
    if ending.cause == "out_of_memory":
        return f"ran out of memory, and crashed with {first.signal}"
    if first.signal:
        return f"crashed with {first.signal}" if ending.cause == "crash" else f"was ended by {first.signal}"
    if first.how == "aborted":
        return "called MPI_Abort"
    if first.exit_status is None:
        return "left early" if first.how == "finalized" else "ended unexpectedly"
    return f"{'left early' if ending.cause == 'left_early' else 'exited'} with status {first.exit_status}"


def where_ended(first: EndedRank) -> str:
    code = f" at {first.code}" if first.code else ""
    if first.how == "aborted" and not first.signal:
        return code.strip()
    if culprit_and_callee(first.stack)[0] or (first.signal and first.stack):
        return place_of(first.stack)
    return (
        ""
        if first.call in _OF_NO_PLACE
        else f"{'in' if first.in_call else 'after'} {first.call or 'an MPI call'}{code}"
    )


def _from_outside(ending: Ending, measured: Measured) -> str:
    first = ending.ranks[0]
    what = (
        "reached its time limit"
        if ending.cause == "time_limit"
        else "was cancelled" + (f" by {first.signal}" if first.signal else "")
    )
    return f"The job {what} after {format_time(first.time)}{_how_far(measured, first.time)}."


def _how_far(measured: Measured, time: float) -> str:
    paced = [stage for stage in measured.stages if stage.iteration_time]
    iterations = round(sum((stage.end - stage.start) / (stage.iteration_time or 1) for stage in paced))
    if measured.steps:
        steps = f" and {several(measured.steps.count, 'step')}"
    elif measured.recurring:
        steps = f" and about {several(measured.recurring[0].every * measured.recurring[0].count, 'step')}"
    else:
        steps = f" and about {several(iterations, 'iteration')}" if iterations else ""
    predicted = measured.findings.predicted if isinstance(measured, Report) else None
    share = (
        f", which is about {min(time / predicted.time, 0.99):.0%} of its predicted run" if predicted else ""
    )
    return steps + share


def age_clause(measured: Measured) -> str:
    """For the report of a running job, as a reader finds it."""
    return "" if measured.age is UNSET else f", as of {format_time(max(round(measured.age), 1))} ago"


def sentences(report: Report) -> list[str]:
    """What went wrong, the cause before its effects. Empty for a job that goes well."""
    hang, end = _of_hang(report), _of_end(report)
    return hang + end if report.bad_ending == "hang" else end + hang


def _of_hang(report: Report) -> list[str]:
    if not (hang := report.hang):
        return []
    return list(hang.lines) if report.state == "running" else hangs.past_lines(hang)


def _of_end(report: Report) -> list[str]:
    said = {warning.code: warning.message for warning in report.warnings}
    if report.ending:
        said["interrupted"] = report.ending.sentence
    lines = [said[code] for code in ENDING_WARNINGS if code in said]
    if not lines and report.state == "interrupted":
        return [f"The job was interrupted after {format_time(report.elapsed)}."]
    return lines if report.bad_ending else []
