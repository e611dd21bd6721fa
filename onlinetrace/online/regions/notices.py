"""The notices that say what the trace lacks."""

from collections.abc import Iterator

from onlinetrace.model import rank_sets
from onlinetrace.model.notices import Notice
from onlinetrace.model.regions import Region
from onlinetrace.online.regions.full_trace import FullTrace
from onlinetrace.online.run_state import RunState

_POOR_ERROR = 0.02
_LOW_COVERAGE = 0.8  # start-up, shut-down and the changes between stages seldom take more than the rest


def of_coverage(regions: list[Region], run: RunState) -> Iterator[Notice]:
    coverage = sum(region.coverage or 0 for region in regions if region.kind != "outlier")
    if (regions or run.last) and coverage < _LOW_COVERAGE:
        yield Notice("low_coverage", "" if run.last else "so_far", {"coverage": coverage})
        if "short_windows" in run.overhead.skipped:
            yield Notice("low_coverage", "few_windows")


def of_representatives(regions: list[Region], run: RunState) -> list[Notice]:
    """Each fault is said once, of the latest region that has it."""
    notices, budget = [], run.job.config.budget
    for region in (region for region in regions if region.kind == "representative"):
        if "part_of_iteration" in region.reduced:
            notices.append(Notice("part_of_iteration", figures={"region": region.id, "budget": budget}))
        if "fewer_ranks" in region.reduced:
            ranks = {"kept": region.ranks, "size": run.ranks.size}
            notices.append(Notice("fewer_ranks", figures={"region": region.id, "budget": budget, **ranks}))
        if run.last and region.error and region.error > _POOR_ERROR:
            notices.append(Notice("region_error", figures={"region": region.id, "error": region.error}))
    return list({notice.code: notice for notice in notices}.values())


def of_full_trace(full: FullTrace, run: RunState) -> Iterator[Notice]:
    if full.has_spent_budget:
        yield Notice("budget_spent", figures={"end": full.ended or 0, "budget": run.job.config.budget})
    if full.gaps:
        yield Notice("dropped_events", figures={"gaps": full.gaps})
    if lacking := full.lacking & run.ranks.answering:
        yield Notice("incomplete_trace", ranks=rank_sets.listed(lacking))
