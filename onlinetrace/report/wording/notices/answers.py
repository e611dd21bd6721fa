"""What the replays and a signature could not tell, and what a run folder's state implies."""

import shlex

from onlinetrace.model.findings import PredictedTime
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.endings import age_clause
from onlinetrace.report.wording.templates import Words
from onlinetrace.store.folder import STALE
from onlinetrace.units import format_time

_NOTABLY_SCALED = 0.005  # of a predicted time


def _other_arguments(notice: Notice, _: Measured) -> str:
    now, then = (
        shlex.quote(notice.quoted[when]) if when in notice.quoted else "nothing" for when in ("now", "then")
    )
    return (
        f"No prediction: this job's command line has {now} where that of {notice.quoted['base']} had {then}."
    )


def prediction_line(predicted: PredictedTime) -> str:
    line = (
        f"predicted run time {format_time(predicted.time)}, after {format_time(predicted.at)} "
        f"(the base run took {format_time(predicted.base_time)})"
    )
    scaled = f"; {predicted.scaled:.0%} of it is scaled, for phases that have not yet appeared"
    return line + scaled if predicted.scaled >= _NOTABLY_SCALED else line


WORDS: Words = {
    "stale": STALE,
    "too_many_edges": "Of {count:,.0f} pairs of call sites, detail.json lists the {listed:,.0f} with most time, and "
    "sums the others. This report counts them all, but `compare` and signatures see only those listed.",
    "unpaired": "In region {region:.0f}, {share:.0%} of the time is in calls whose other end was not kept. "
    "Their waiting is charged to nobody, and a what-if leaves it as it was.",
    "not_replayed": "The losses lack what region {regions} shows, as it could not be replayed quickly while the job "
    "ran. `onlinetrace predict` replays every region in full.",
    "unfinished/prediction": lambda notice, measured: (
        f"The job is {notice.names['state']}{age_clause(measured)}, "
        "so these times are for the part that was recorded."
    ),
    "fewer_ranks/replay": "A region holds only some of the ranks, and the others are taken to keep up.",
    "signature/unreadable": "No prediction: {error}",
    "signature/no_phases": "No prediction: {base} has no phases.",
    "signature/ranks": "No prediction: this job has {now:.0f} ranks, and {base} had {then:.0f}.",
    "signature/redacted": "No prediction: {base} is redacted, so it is not known whether it had this job's arguments.",
    "signature/arguments": _other_arguments,
    "signature/program": "No prediction: this is a different program from that of {base}, or it does other things: "
    "{unknown:.0%} of its time is at MPI calls that the base run never made.",
    "signature/shorter": "No prediction: its phases ran less often than in {base}.",
    "signature/longer": "No prediction: its phases ran more often than in {base}.",
    "signature/ended": "No prediction: the job ended before any phase could be timed.",
}
