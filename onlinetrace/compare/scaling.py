"""How a program's time changes with its ranks, and which parts stop scaling."""

import math
from collections import defaultdict
from typing import Literal

import numpy as np
from msgspec import Struct, field

from onlinetrace.compare import laws
from onlinetrace.compare.functions import function_times
from onlinetrace.compare.noise import Interval
from onlinetrace.compare.places import matched_sides
from onlinetrace.compare.repeats import Warnings, doubts, median_run, whole_runs
from onlinetrace.compare.run import Run, RunSummary
from onlinetrace.compare.stretches import stretches
from onlinetrace.errors import InputError
from onlinetrace.model.findings import Efficiency
from onlinetrace.model.notices import Notice

ScalingKind = Literal["strong", "weak"]

# Work per rank goes as ranks to this power: -1 in perfect strong scaling and 0 in weak.
_STRONG_BELOW, _DOUBT = -0.25, 0.15
_POOR_FIT = 0.05
# A part has stopped scaling when it costs this share of the run beyond ideal scaling.
_STOPPED = 0.02


class PopFactors(Struct):
    overall: float | None = field(name="global")
    parallel: float | None
    load_balance: float | None
    communication: float | None
    serialisation: float | None
    transfer: float | None
    computation_scaling: float


class MeasuredSize(RunSummary):
    """The median run on its number of ranks."""

    speedup: float
    efficiency: float
    pop: PopFactors
    repeats: int


class ExtrapolatedSize(Struct):
    ranks: int
    elapsed: float
    interval: Interval
    speedup: float
    efficiency: float


class ScaledPart(Struct):
    kind: Literal["cluster", "call", "function"]
    ids: list[int]
    name: str
    times: list[float | None]  # on the mean rank, at each size
    lost: float | None = None
    stops_at: int | None = None


class Scaling(Struct, kw_only=True):
    """docs/formats.md gives each field's meaning."""

    kind: ScalingKind
    kind_inferred: bool
    runs: list[MeasuredSize]
    serial_fraction: float | None
    fit: laws.LawFit | None
    extrapolation: list[ExtrapolatedSize]
    parts: list[ScaledPart]
    functions: list[ScaledPart]
    warnings: Warnings


def scaling(runs: list[Run], given_kind: ScalingKind | None = None, at: list[int] | None = None) -> Scaling:
    """`at` are the ranks to extrapolate to."""
    runs, warnings = whole_runs(runs)
    sizes: dict[int, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.ranks):
        sizes[run.ranks].append(run)
    if len(sizes) < 2:
        raise InputError(
            "Scaling needs finished runs on at least two different numbers of ranks. "
            "For repeats of one size, use `onlinetrace variability`."
        )
    typical = [median_run(group) for group in sizes.values()]
    kind = given_kind or _infer_kind(typical, warnings)
    weak = kind == "weak"
    if len(names := {run.program.executable for run in runs}) > 1:
        warnings.append(Notice("programs_differ", "names", quoted={"names": ", ".join(sorted(names))}))
    warnings += doubts(runs)
    fit = None
    extrapolation: list[ExtrapolatedSize] = []
    if len(sizes) >= laws.FEWEST_SIZES:
        targets = at or [2 * typical[-1].ranks, 4 * typical[-1].ranks]
        fit, extrapolation = _fit(runs, typical[0], weak, sorted(set(targets)), warnings)
    else:
        warnings.append(Notice("no_fit", figures={"sizes": laws.FEWEST_SIZES}))
    return Scaling(
        kind=kind,
        kind_inferred=not given_kind,
        runs=[_measured(run, typical[0], weak, len(sizes[run.ranks])) for run in typical],
        serial_fraction=fit.serial_fraction if fit else None,
        fit=fit,
        extrapolation=extrapolation,
        parts=_by_loss(_clusters(typical) + _calls(typical), typical, weak),
        functions=_by_loss(_functions(typical), typical, weak),
        warnings=warnings,
    )


def _useful(run: Run) -> float:
    """The mean over ranks. Never zero, since ratios are taken."""
    report = run.report
    if not report.load and report.compute_time is None:
        raise InputError(f"{run.name} has no measurements of its ranks. Leave it out, or run it again.")
    return max(1e-9, report.load.mean if report.load else run.per_rank(report.compute_time or 0))


def _infer_kind(runs: list[Run], warnings: Warnings) -> ScalingKind:
    power = math.log(_useful(runs[-1]) / _useful(runs[0])) / math.log(runs[-1].ranks / runs[0].ranks)
    kind: ScalingKind = "strong" if power < _STRONG_BELOW else "weak"
    one_command = len({tuple(run.report.job.command) for run in runs}) == 1
    if abs(power - _STRONG_BELOW) < _DOUBT or (kind == "weak" and one_command):
        warnings.append(Notice("kind_in_doubt", figures={"power": power}, names={"kind": kind}))
    return kind


def _gain(ranks: int, time: float, base: Run, weak: bool) -> tuple[float, float]:
    """Speed-up and efficiency against the smallest run. In weak scaling the speed-up counts the larger problem."""
    speedup = base.elapsed / time * (ranks / base.ranks if weak else 1)
    return speedup, speedup * base.ranks / ranks


def _measured(run: Run, base: Run, weak: bool, repeats: int) -> MeasuredSize:
    tree = run.report.findings.efficiency or Efficiency()
    computation = _useful(base) / _useful(run) * (1 if weak else base.ranks / run.ranks)
    overall = None if tree.parallel is None else tree.parallel * computation
    factors = tree.parallel, tree.load_balance, tree.communication, tree.serialisation, tree.transfer
    pop = PopFactors(overall, *factors, computation)
    return MeasuredSize(*run.summary(), *_gain(run.ranks, run.elapsed, base, weak), pop, repeats)


def _fit(
    runs: list[Run], base: Run, weak: bool, targets: list[int], warnings: Warnings
) -> tuple[laws.LawFit, list[ExtrapolatedSize]]:
    ranks = np.array([run.ranks for run in runs], float)
    times = np.array([run.elapsed for run in runs])
    busy = np.array([_useful(run) for run in runs]) / times
    fit = laws.gustafson(ranks, busy) if weak else laws.amdahl(ranks, times)
    # Gustafson's law holds the time fixed, so cannot extrapolate it. Each doubling is taken to add the same.
    axis = np.log2 if weak else np.reciprocal
    line = laws.Line(axis(ranks), times)
    if (misfit := max(fit.misfit, line.misfit)) > _POOR_FIT:
        warnings.append(Notice("poor_fit", figures={"misfit": misfit}))
        return fit, []
    if not weak and line.terms[0] < 0:
        warnings.append(Notice("superlinear"))
    rows = []
    for target in targets:
        time, half = line.at(axis(float(target)))
        if time > 0:
            interval = max(0, time - half), time + half
            rows.append(ExtrapolatedSize(target, time, interval, *_gain(target, time, base, weak)))
    return fit, rows


def _clusters(runs: list[Run]) -> list[ScaledPart]:
    """Those of the largest run."""
    by_run = [stretches(matched_sides(runs[-1], run)[1]) for run in runs]
    thinned = [of_run for run, of_run in zip(runs, by_run, strict=True) if run.lacks_edges]
    return [
        ScaledPart(
            "cluster",
            stretch.ids,
            ", ".join(stretch.code),
            [of_run[pair].time if pair in of_run else None for of_run in by_run],
        )
        for pair, stretch in by_run[-1].items()
        if stretch.clusters and all(pair in of_run and of_run[pair].count for of_run in thinned)
    ]


def _calls(runs: list[Run]) -> list[ScaledPart]:
    def time(run: Run, call: str) -> float:
        return run.per_rank(run.report.calls[call].time) if call in run.report.calls else 0.0

    return [ScaledPart("call", [], call, [time(run, call) for run in runs]) for call in runs[-1].report.calls]


def _functions(runs: list[Run]) -> list[ScaledPart]:
    by_run = list(map(function_times, runs))
    return [
        ScaledPart("function", [], name, [of_run[name].time if name in of_run else None for of_run in by_run])
        for name in by_run[-1]
    ]


def _by_loss(parts: list[ScaledPart], runs: list[Run], weak: bool) -> list[ScaledPart]:
    """Adds what each loses at the largest size, and puts the worst first."""
    largest = runs[-1].ranks
    for part in parts:
        (base, start), *later = ((r, t) for r, t in zip(runs, part.times, strict=True) if t is not None)
        lost = {r.ranks: (t - start * (1 if weak else base.ranks / r.ranks)) / r.elapsed for r, t in later}
        stopped = [ranks for ranks, share in lost.items() if share >= _STOPPED]
        part.lost, part.stops_at = lost.get(largest), stopped[0] if largest in stopped else None
    return sorted(parts, key=lambda part: -(part.lost or 0))
