"""The warnings that say what the trace lacks."""

import math

from onlinetrace.model import rank_sets
from onlinetrace.model.old_report import Json
from onlinetrace.online.regions.full_trace import FullTrace

_POOR_ERROR = 0.02
_LOW_COVERAGE = 0.8  # start-up, shut-down and the changes between stages seldom take more than the rest


def of_entries(entries: list[Json], size: int, budget: str, ended: bool) -> dict[str, str]:
    found = {}
    covered = sum(entry["coverage"] or 0 for entry in entries if entry["kind"] != "outlier")
    if (entries or ended) and covered < _LOW_COVERAGE:
        found["low_coverage"] = (
            f"The regions stand for only {math.floor(100 * covered)}% of the run{'' if ended else ' so far'}. "
            "What they show need not hold for the rest."
        )
    for region in (entry for entry in entries if entry["kind"] == "representative"):
        name = f"Region {region['id']}"
        if "part_of_iteration" in region["reduced"]:
            found["part_of_iteration"] = (
                f"{name} holds less than one iteration. Raise --budget from {budget}."
            )
        if "fewer_ranks" in region["reduced"]:
            found["fewer_ranks"] = f"{name} holds {region['ranks']:,} of {size:,} ranks, to fit {budget}."
        if ended and (region["error"] or 0) > _POOR_ERROR:
            found["region_error"] = f"{name} is {100 * region['error']:.1f} points from what it stands for."
    return found


def of_full_trace(full: FullTrace, answering: int, budget: str) -> dict[str, str]:
    found = {}
    if full.has_spent_budget:
        found["budget_spent"] = f"The full trace stops at {full.ended:.2f} s, when {budget} was spent."
    if full.gaps:
        found["dropped_events"] = (
            f"Events were overwritten before they could be read, or left out by MPI_Pcontrol ({full.gaps} "
            "times). Each gap starts a new region. A larger site.memory_per_rank holds more."
        )
    if lacking := full.lacking & answering:
        found["incomplete_trace"] = (
            f"The trace lacks the latest events of {rank_sets.phrase(lacking)}, whose reply was late or lost."
        )
    return found
