"""What the user should know of the windows, the stages and the kept regions, and of ranks that are gone."""

import math

from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.ranks import short_list
from onlinetrace.report.wording.templates import Words, filled

_MOST_ABSENCES = 8
_WHOLE_CALLS = 1.5  # from this many on, a decimal says nothing more


def _missing_ranks(_: Notice, measured: Measured) -> str:
    absences = "; ".join(
        f"{short_list(absence.ranks, absence.count)} since {absence.since:.1f} s"
        for absence in measured.missing[:_MOST_ABSENCES]
    )
    return (
        f"Ranks are missing{f' ({absences})' if absences else ''}. Calls and regions lack what they did from "
        "then. The load, I/O, marks, threads and devices lack them altogether."
    )


def _low_coverage(notice: Notice, _: Measured) -> str:
    percent, so_far = math.floor(100 * notice.figures["coverage"]), " so far" if notice.case else ""
    return f"The regions stand for only {percent}% of the run{so_far}. What they show need not hold for the rest."


def _region_error(notice: Notice, _: Measured) -> str:
    region, error = notice.figures["region"], notice.figures["error"]
    return (
        f"Region {region:.0f} of the kept trace is not quite typical: its shares of the time differ from those of "
        f"the stretch that it stands for by up to {100 * error:.1f} points."
    )


def _drift(notice: Notice, _: Measured) -> str:
    growth = notice.figures["last"] / notice.figures["first"] - 1
    opening = "It also" if notice.case else "The run drifts: little by little, an iteration"
    how = f"{opening} {'grows' if growth > 0 else 'shrinks'} from {{first:time}} to {{last:time}} ({growth:+.0%})"
    return filled(how + " between {start:.0f} and {end:.0f} s.", notice)


def _pause_words(code: str, opening: str, consequence: str) -> Words:
    when = "for {length:.1f} s from {start:.1f} s on"
    return {
        code: f"{opening} {when}. {consequence}",
        f"{code}/again": f"It also stood still {when}.",
        f"{code}/often": f"{opening} {{count:.0f}} times, for {{length:.1f}} s in all. {consequence}",
    }


def _other_code(notice: Notice, _: Measured) -> str:
    before, after = (notice.names.get(side, "no call") for side in ("before", "after"))
    return f"other code runs: mostly {after}, after mostly {before}"


def _more_calls(notice: Notice, _: Measured) -> str:
    more = notice.figures["more"]
    number = f"{abs(more):.{0 if abs(more) >= _WHOLE_CALLS else 1}f}".removesuffix(".0")
    return f"{number} {'more' if more > 0 else 'fewer'} {notice.names['call']} an iteration"


def _grown(template: str, up: str, down: str, notice: Notice) -> str:
    """Fills in the template's `GROWTH`, as in `62% longer`."""
    growth = notice.figures["growth"]
    return filled(template.replace("GROWTH", f"{abs(growth):,.0%} {up if growth > 0 else down}"), notice)


# These are phrases for a stage's `change`, and no warnings.
_STAGE_CHANGES: Words = {
    "other_code": _other_code,
    "other_places": "the same MPI functions are called from other places",
    "calls": _more_calls,
    "bytes": lambda notice, _: _grown("{call} sends GROWTH bytes", "more", "fewer", notice),
    "duration": lambda notice, _: _grown("cluster {cluster:.0f} is GROWTH", "longer", "shorter", notice),
    "metric": lambda notice, _: _grown("cluster {cluster:.0f} has GROWTH {metric}", "more", "less", notice),
    "cluster_gone": "cluster {cluster:.0f} is gone",
    "cluster_new": "cluster {cluster:.0f} is new",
    "speed_only": "only the speed changed, and nothing shows that the work did",
}

WORDS: Words = {
    **{f"stage_change/{case}": words for case, words in _STAGE_CHANGES.items()},
    # Ranks
    "missing_ranks": _missing_ranks,
    "interrupted/aborted": "The job was interrupted: {ranks} called MPI_Abort.",
    "interrupted/died": "The job was interrupted: {ranks} ended without MPI_Finalize.",
    "interrupted/also_died": "Also, {ranks} ended without MPI_Finalize.",
    "interrupted/failed": "The job was interrupted: {ranks} failed.",
    # Windows
    "incomplete_totals/windows": "The totals lack the latest work of {ranks}, whose reply was late or lost.",
    "dropped_bursts": "{count:,.0f} bursts were overwritten before they were read, so the clusters' counts and "
    "shares are estimates. Raise clustering.min_burst or site.memory_per_rank.",
    "metrics_unavailable": lambda notice, measured: (
        f"Bursts are clustered on {' and '.join(measured.metrics)}: "
        f"{notice.names['unmeasured']} cannot be measured on every rank."
    ),
    "too_many_clusters/to_tell_apart": "Bursts beyond the first {most:,.0f} clusters count as noise.",
    "too_many_clusters/to_list": "Of {count:.0f} clusters, the largest {most:.0f} are listed.",
    "unclustered": "Most compute time is in no cluster: its bursts are irregular, or shorter than "
    "clustering.min_burst ({min_burst:time}).",
    # Stages
    "relaxed_stability": "The run did not settle as configured, so the requirements were relaxed to a tolerance "
    "of {tolerance:.0%}, a coverage of {coverage:.0%} and {in_a_row:.0f} in a row.",
    "not_stable": "The run ended before it settled. The trace is the stretch closest to the whole run.",
    "not_stable/full": "The run ended before it settled.",
    "drift": _drift,
    "drift/again": _drift,
    "drift/more": "It drifts {count:several more time}.",
    "speed_changed": "The speed of the same bursts varied by {spread:.0%}, and nothing shows that the work "
    "changed. The machine may have been busy, or its clock rate may have changed.",
    "too_many_stages": "Only {stages:.0f} stages are listed, the first ones and the latest two; the others still "
    "count for their behaviours. Only {behaviours:.0f} behaviours are told apart.",
    **_pause_words(
        "suspended",
        "The job was suspended, and stood still",
        "No region stands for that time, but the times of calls and bursts include it.",
    ),
    **_pause_words(
        "loop_paused",
        "The job's loop stood still",
        "That is not typical of it, so no representative region stands for that time.",
    ),
    # Regions
    "low_coverage": _low_coverage,
    "low_coverage/so_far": _low_coverage,
    "low_coverage/few_windows": "The overhead limit allowed few windows: raise --overhead to follow more.",
    "part_of_iteration": "Region {region:.0f} holds less than one iteration. Raise --budget from {budget:size}.",
    "fewer_ranks": "Region {region:.0f} holds {kept:,.0f} of {size:,.0f} ranks, to fit {budget:size}.",
    "region_error": _region_error,
    "no_region": "No region could be kept: there were no events, or no room for them.",
    "no_region/no_room": "Behaviour {behaviours} has no region. Raise --budget from {budget:size}.",
    "no_region/unwritten": "Behaviour {behaviours} has no region.",
    "write_failed/region": "A region could not be written ({error}).",
    "outliers_lost": "Slow iterations were overwritten before they could be kept ({count:.0f}).",
    "capture_failed": "A requested region was not kept: no events, or no room.",
    "capture_failed/full": "A requested region was not kept: --full keeps every event already.",
    "budget_spent": "The full trace stops at {end:.2f} s, when {budget:size} was spent.",
    "dropped_events": "Events were overwritten before they could be read, or left out by MPI_Pcontrol "
    "({gaps:.0f} times). Each gap starts a new region. A larger site.memory_per_rank holds more.",
    "incomplete_trace": "The trace lacks the latest events of {ranks}, whose reply was late or lost.",
}
