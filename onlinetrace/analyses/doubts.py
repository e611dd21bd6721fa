"""The warnings that say what is missing from a report, or doubtful in it."""

import math

from onlinetrace.analyses import rank_sets
from onlinetrace.analyses.observer import Observer
from onlinetrace.structure.classify import MOST_CLUSTERS
from onlinetrace.structure.stages import MOST_BEHAVIOURS, MOST_STAGES
from onlinetrace.units import format_size, format_time

_POOR_ERROR = 0.02
_MOSTLY = 0.5


def doubts(observer: Observer, ended: bool) -> dict[str, str]:
    """Messages by code."""
    return (
        _of_ranks(observer)
        | _of_stages(observer, ended)
        | _of_regions(observer, ended)
        | _of_bursts(observer)
    )


def _of_ranks(observer: Observer) -> dict[str, str]:
    roster, found = observer.roster, {}
    if roster.missing:
        absences = "; ".join(f"{gone['ranks']} since {gone['since']:.1f} s" for gone in roster.absences()[:8])
        found["missing_ranks"] = (
            f"Ranks are missing ({absences}). Totals and regions lack what they did from then."
        )
    endings = {"aborted": "called MPI_Abort", "died": "ended without MPI_Finalize"}
    if said := [
        f"{rank_sets.phrase(roster.sets[how])} {words}" for how, words in endings.items() if roster.sets[how]
    ]:
        found["interrupted"] = f"The job was interrupted: {'; '.join(said)}."
    return found


def _of_stages(observer: Observer, ended: bool) -> dict[str, str]:
    stages, found = observer.stages, {}
    needs = max([stage.needs for stage in stages.stages] or [stages.needs], key=lambda needs: needs.relaxed)
    if needs.relaxed:
        found["relaxed_stability"] = (
            f"The run did not settle as configured, so the requirements were relaxed to a tolerance of "
            f"{needs.tolerance:.0%}, a coverage of {needs.coverage:.0%} and {needs.in_a_row} in a row."
        )
    if ended and not stages.stages:
        found["not_stable"] = (
            "The run ended before it settled. The trace is the stretch closest to the whole run."
        )
    speeds = [
        *stages.speeds,
        *(stage.change.speed for stage in stages.stages if stage.speed_only and stage.change),
    ]
    if speeds:
        spread = math.expm1(max(0, *speeds) - min(0, *speeds))
        found["speed_changed"] = (
            f"The speed of the same bursts varied by {spread:.0%}, and nothing shows that the work changed. "
            "The machine may have been busy, or its clock rate may have changed."
        )
    if stages.overflowed:
        found["too_many_stages"] = (
            f"Only {MOST_STAGES} stages of {MOST_BEHAVIOURS} behaviours are told apart."
        )
    return found


def _of_regions(observer: Observer, ended: bool) -> dict[str, str]:
    full, shelf, found = observer.full_trace, observer.shelf, {}
    budget = format_size(observer.ledger.budget)
    regions = [region for region in observer.ledger.manifest["regions"] if region["kind"] == "representative"]
    for region in regions:
        name = f"Region {region['id']}"
        if "part_of_iteration" in region["reduced"]:
            found["part_of_iteration"] = (
                f"{name} holds less than one iteration. Raise --budget from {budget}."
            )
        if "fewer_ranks" in region["reduced"]:
            found["fewer_ranks"] = (
                f"{name} holds {region['ranks']:,} of {observer.roster.size:,} ranks, to fit {budget}."
            )
        if ended and (region["error"] or 0) > _POOR_ERROR:
            found["region_error"] = f"{name} is {100 * region['error']:.1f} points from what it stands for."
    lacking = [
        str(behaviour.id)
        for behaviour in observer.stages.behaviours
        if not observer.representatives.of(behaviour)
    ]
    if ended and not shelf.regions:
        found["no_region"] = "No region could be kept: there were no events, or no room for them."
    elif lacking and not observer.config.full:
        found["no_region"] = f"Behaviour {', '.join(lacking)} has no region. Raise --budget from {budget}."
    if shelf.write_error:
        found["write_failed"] = f"A region could not be written ({shelf.write_error})."
    if full.ended is not None:
        found["budget_spent"] = f"The full trace stops at {full.ended:.2f} s, when {budget} was spent."
    if full.gaps:
        found["dropped_events"] = (
            f"Events were overwritten before they could be read, or left out by MPI_Pcontrol ({full.gaps} "
            "times). Each gap starts a new region. A larger site.memory_per_rank holds more."
        )
    if observer.outliers.lost:
        found["outliers_lost"] = (
            f"Slow iterations were overwritten before they could be kept ({observer.outliers.lost})."
        )
    return found


def _of_bursts(observer: Observer) -> dict[str, str]:
    windows, total, found = observer.windows, observer.windows.total, {}
    if windows.lost_bursts:
        found["dropped_bursts"] = (
            f"{windows.lost_bursts:,} bursts were overwritten before they were read, so the clusters' counts and "
            "shares are estimates. Raise clustering.min_burst or site.memory_per_rank."
        )
    if windows.unmeasured:
        found["metrics_unavailable"] = (
            f"Bursts are clustered on {' and '.join(windows.metrics)}: "
            f"{', '.join(windows.unmeasured)} cannot be measured here."
        )
    if windows.catalogue.full:
        found["too_many_clusters"] = f"Bursts beyond the first {MOST_CLUSTERS:,} clusters count as noise."
    if total and total.compute > 0.1 * total.time and total.clusters["time"].sum() < _MOSTLY * total.compute:
        found["unclustered"] = (
            f"Most compute time is in no cluster: its bursts are irregular, or shorter than clustering.min_burst "
            f"({format_time(observer.config.clustering.min_burst)})."
        )
    return found
