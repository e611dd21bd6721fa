"""Two runs: which is faster, where the time went, and whether the comparison is fair."""

import math
from dataclasses import replace
from operator import attrgetter
from statistics import fmean

from msgspec import Struct

from onlinetrace.compare import fairness, noise
from onlinetrace.compare.clusters import ClusterDifference, compare_clusters
from onlinetrace.compare.differences import CallDifference, PhaseDifference, compare_calls, compare_phases
from onlinetrace.compare.features import Estimate
from onlinetrace.compare.functions import FunctionDifference, compare_functions
from onlinetrace.compare.model import learn
from onlinetrace.compare.noise import Interval, References
from onlinetrace.compare.pairing import paired_noise
from onlinetrace.compare.places import keep_common_edges, matched_sides
from onlinetrace.compare.repeats import Repeats, Warnings, thinned, whole_runs
from onlinetrace.compare.run import Run, RunSummary
from onlinetrace.compare.same_work import unlike
from onlinetrace.model.findings import Breakdown, RunEfficiency
from onlinetrace.model.notices import Notice


class ComparedRuns(RunSummary):
    """One side's median run, with the mean time of its repeats."""

    repeats: int
    efficiency: RunEfficiency | None
    breakdown: Breakdown | None
    conditions: Estimate | None


class RunComparison(Struct, kw_only=True):
    """docs/formats.md gives each field's meaning."""

    a: ComparedRuns
    b: ComparedRuns
    obstacle: Notice | None
    speedup: float | None
    interval: Interval | None
    different: bool | None
    repeated: bool
    fair: bool | None
    reason: list[Notice]
    clusters: list[ClusterDifference]
    calls: list[CallDifference]
    other: float
    functions: list[FunctionDifference]
    phases: list[PhaseDifference]
    warnings: Warnings


def compare(first: list[Run], second: list[Run], history: list[Run] | None = None) -> RunComparison:
    """Each side is one run or its repeats. `history` holds other runs."""
    ours, theirs = Repeats(first), Repeats(second)
    a, b = ours.typical, theirs.typical
    history, warnings = whole_runs(history or [])
    sides = matched_sides(a, b)
    keep_common_edges(*sides)
    unlikeness = unlike(*sides)
    warnings += [*ours.warnings, *theirs.warnings, *filter(None, [unlikeness]), *thinned([a, b])]
    obstacle = _obstacle(a, b, unlikeness)
    our_estimate, their_estimate = _estimates(a, b, history, warnings) if history else (None, None)
    fair, reason = fairness.judge(a, b, our_estimate, their_estimate)
    references = [(s.runs, [r for r in history if r.program == s.typical.program]) for s in (ours, theirs)]
    are_repeated = [max(map(len, of_side)) >= noise.FEWEST_BLOCKS for of_side in references]
    interval = None if obstacle else _interval(ours, theirs, references, fair)
    if not obstacle and not interval:
        warnings.append(Notice("no_interval"))
    interval, different = noise.claim(interval, noise.excludes(interval, 1), any(are_repeated))
    clusters, calls = compare_clusters(*sides, references, different is False), compare_calls(*sides)
    return RunComparison(
        a=_summary(ours, our_estimate),
        b=_summary(theirs, their_estimate),
        obstacle=obstacle,
        speedup=None if obstacle else ours.elapsed / theirs.elapsed,
        interval=interval,
        different=different,
        repeated=all(are_repeated),
        fair=fair,
        reason=reason,
        clusters=clusters,
        calls=calls,
        other=theirs.elapsed - ours.elapsed - sum(row.gap for row in (*clusters, *calls)),
        functions=compare_functions(a, b),
        phases=compare_phases(*sides),
        warnings=warnings,
    )


def _summary(side: Repeats, conditions: Estimate | None) -> ComparedRuns:
    run, findings = side.typical, side.typical.report.findings
    summary = ComparedRuns(
        *run.summary(), len(side.runs), findings.efficiency, findings.breakdown, conditions
    )
    summary.elapsed = side.elapsed
    return summary


def _obstacle(a: Run, b: Run, unlikeness: Notice | None) -> Notice | None:
    """Why the ratio of the two times would mean nothing."""
    for side, run in ("A", a), ("B", b):
        if not run.finished:
            how = (said.message for said in run.report.warnings if said.code in ("interrupted", "stale"))
            return Notice("obstacle", run.report.state, names={"side": side}, quoted={"how": " ".join(how)})
    return unlikeness if unlikeness and unlikeness.code == "programs_differ" else None


def _interval(
    ours: Repeats, theirs: Repeats, references: list[References], fair: bool | None
) -> Interval | None:
    """A slight disturbance that was measured is taken out. A large one may be the program's doing."""
    is_measured = all(
        run.report.findings.breakdown and run.undisturbed > 0 for run in ours.runs + theirs.runs
    )
    time = attrgetter("undisturbed" if is_measured and fair is not False else "elapsed")
    paired = paired_noise(ours.typical, theirs.typical)
    # The pair's variance is that of both runs, and so are its degrees of freedom.
    floor = paired and noise.Noise(paired.deviation / math.sqrt(2), paired.freedom / 2)
    counts = len(ours.runs), len(theirs.runs)
    of_one_run = noise.of_sides(
        [noise.between_runs(runs, time) for runs in references],
        [floor if count < noise.FEWEST_BLOCKS else None for count in counts],
    )
    of_means = (
        single and replace(single, deviation=single.deviation / math.sqrt(count))
        for single, count in zip(of_one_run, counts, strict=True)
    )
    ratio = fmean(map(time, ours.runs)) / fmean(map(time, theirs.runs))
    interval, measured = noise.interval(ratio, *of_means, runs=min(counts)), ours.elapsed / theirs.elapsed
    return interval and (min(interval[0], measured), max(interval[1], measured))


def _estimates(a: Run, b: Run, history: list[Run], warnings: Warnings) -> list[Estimate | None]:
    model = learn([run for run in history if run.identity not in (a.identity, b.identity)], [a, b])
    if declined := model.scores.declined:
        warnings.append(Notice("no_model", declined.case, declined.figures))
    return [model.estimates.get(a), model.estimates.get(b)]
