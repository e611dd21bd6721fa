"""From the measurements and the replayed regions to the findings."""

from itertools import zip_longest

from onlinetrace.analysis import efficiency, groups, totals
from onlinetrace.analysis.books import Books
from onlinetrace.analysis.cause import claimed
from onlinetrace.analysis.ledger import Ledger
from onlinetrace.analysis.replays import DeviceReplays, Standing
from onlinetrace.analysis.verdict import verdict
from onlinetrace.analysis.waits import largest_waits
from onlinetrace.model.findings import (
    Breakdown,
    CoreFindings,
    Efficiency,
    Findings,
    GroupFindings,
    StageFindings,
    Verdict,
)
from onlinetrace.model.measured import Stage
from onlinetrace.model.report import Documents


def analyse(run: Documents, regions: list[Standing], devices: DeviceReplays | None = None) -> Findings:
    """All that comes from the ledgers. The phases and the critical paths have functions of their own."""
    if not (whole := totals.of_run(run)):
        return Findings(efficiency.of_run(Efficiency(), run.report), _unexplained(), verdict=Verdict())
    of_run = [region for region in regions if not region.only_for_stages]
    books = Books(run, whole, of_run, devices)
    causes = claimed(books)
    factors, breakdown = efficiency.of_run(efficiency.of_ranks(books), run.report), books.ledger.breakdown()
    findings = Findings(factors, breakdown, _of_cores(books), verdict(books, causes), largest_waits(books))
    for index, stage in enumerate(run.report.stages):
        of_stage = totals.of_stage(run, whole, index)
        findings.stages.append(StageFindings(*_figures(books, of_stage, _showing(stage, regions))))
    sizes, _ = groups.better_sizes(run.detail.groups, whole.load.elapsed) or ([], 0)
    for group, size in zip_longest(run.detail.groups, sizes):
        if len(run.detail.groups) > 1:
            between_ranks, breakdown = _figures(books, totals.of_group(run, whole, group), of_run)
            factors = efficiency.of_run(between_ranks)
        findings.groups.append(
            GroupFindings(group.ranks, group.size, group.program, group.role, factors, breakdown, size)
        )
    return findings


def _figures(
    of_run: Books, part: totals.ExactTotals | None, regions: list[Standing]
) -> tuple[Efficiency, Breakdown]:
    if not part:
        return Efficiency(), _unexplained()
    books = of_run.of_part(part, regions)
    claimed(books)
    return efficiency.of_ranks(books), books.ledger.breakdown()


def _unexplained() -> Breakdown:
    return Ledger(1, 0, {}).breakdown()


def _showing(stage: Stage, regions: list[Standing]) -> list[Standing]:
    """The regions of its behaviour or, failing those, any that lie in it; with weights that sum to 1."""
    showing = [standing for standing in regions if standing.behaviour == stage.behaviour] or [
        standing
        for standing in regions
        if standing.behaviour is None
        and standing.region.start < stage.end
        and stage.start < standing.region.end
    ]
    weights = sum(standing.weight for standing in showing)
    return [standing._replace(weight=standing.weight / weights) for standing in showing]


def _of_cores(books: Books) -> CoreFindings | None:
    """Service groups, threads outside the teams and child processes are known only by their time at work."""
    measured = books.measured
    if not measured.cores:
        return None
    serving = [group for group in books.detail.groups if group.role == "service"]
    beside = sum(group.size * group.load.mean for group in serving if group.load)
    beside += measured.other_threads.cpu_time if measured.other_threads else 0
    beside += measured.cores.children_cpu_time or 0
    given, held = measured.cores.given * books.totals.load.elapsed, books.cores_per_rank * books.totals.whole
    return CoreFindings(books.ledger.breakdown_of_cores(given, held, beside))
