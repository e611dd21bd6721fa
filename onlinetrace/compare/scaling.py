"""How a program's time changes with its ranks, and which parts stop scaling."""

import math
from collections import defaultdict

import numpy as np

from onlinetrace.compare import laws
from onlinetrace.compare.functions import function_times
from onlinetrace.compare.places import shared_names
from onlinetrace.compare.run import Json, Run, doubts, median_run, warning, whole_runs
from onlinetrace.compare.stretches import stretches
from onlinetrace.errors import InputError

# Work per rank goes as ranks to this power: -1 in perfect strong scaling and 0 in weak.
_STRONG_BELOW, _DOUBT = -0.25, 0.15
_POOR_FIT = 0.05
# A part has stopped scaling when it costs this share of the run beyond ideal scaling.
_STOPPED = 0.02
_FACTORS = ("parallel", "load_balance", "communication", "serialisation", "transfer")


def scaling(runs: list[Run], kind: str | None = None, at: list[int] | None = None) -> Json:
    """`kind` is "strong" or "weak", or None to infer it. `at` are the ranks to extrapolate to."""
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
    inferred = kind is None
    if kind is None:
        kind = _infer_kind(typical, warnings)
    weak = kind == "weak"
    if len(names := {run.executable for run in runs}) > 1:
        warnings.append(
            warning("programs_differ", f"These are different programs: {', '.join(sorted(names))}.")
        )
    warnings += doubts(runs)
    fit = None
    extrapolation: list[Json] = []
    if len(sizes) >= laws.FEWEST_SIZES:
        targets = at or [2 * typical[-1].ranks, 4 * typical[-1].ranks]
        fit, extrapolation = _fit(runs, typical[0], weak, sorted(set(targets)), warnings)
    else:
        warnings.append(warning("no_fit", f"A fit needs {laws.FEWEST_SIZES} different numbers of ranks."))
    return {
        "kind": kind,
        "kind_inferred": inferred,
        "runs": [_row(run, typical[0], weak) | {"repeats": len(sizes[run.ranks])} for run in typical],
        "serial_fraction": fit and fit["serial_fraction"],
        "fit": fit,
        "extrapolation": extrapolation,
        "parts": _parts(typical, weak),
        "functions": _functions(typical, weak),
        "warnings": warnings,
    }


def _useful(run: Run) -> float:
    """The mean over ranks. Never zero, since ratios are taken."""
    mean = (run.report.get("load") or {}).get("mean")
    return max(1e-9, float(run.report["compute_time"] / run.seen_ranks if mean is None else mean))


def _infer_kind(runs: list[Run], warnings: list[Json]) -> str:
    power = math.log(_useful(runs[-1]) / _useful(runs[0])) / math.log(runs[-1].ranks / runs[0].ranks)
    kind = "strong" if power < _STRONG_BELOW else "weak"
    one_command = len({tuple(run.report["job"]["command"]) for run in runs}) == 1
    if abs(power - _STRONG_BELOW) < _DOUBT or (kind == "weak" and one_command):
        message = (
            f"Taken as {kind} scaling, since each rank's computing time goes as ranks^{power:.2f}. "
            "A fixed problem that scales badly looks like a growing one: say --strong or --weak."
        )
        warnings.append(warning("kind_in_doubt", message))
    return kind


def _gain(ranks: int, time: float, base: Run, weak: bool) -> Json:
    """Against the smallest run. In weak scaling the speed-up counts the larger problem."""
    speedup = base.elapsed / time * (ranks / base.ranks if weak else 1)
    return {"speedup": speedup, "efficiency": speedup * base.ranks / ranks}


def _row(run: Run, base: Run, weak: bool) -> Json:
    factors = {name: (run.report.get("efficiency") or {}).get(name) for name in _FACTORS}
    computation = _useful(base) / _useful(run) * (1 if weak else base.ranks / run.ranks)
    overall = None if factors["parallel"] is None else factors["parallel"] * computation
    pop = {"global": overall, **factors, "computation_scaling": computation}
    return run.about() | _gain(run.ranks, run.elapsed, base, weak) | {"pop": pop}


def _fit(
    runs: list[Run], base: Run, weak: bool, targets: list[int], warnings: list[Json]
) -> tuple[Json, list[Json]]:
    ranks = np.array([run.ranks for run in runs], float)
    times = np.array([run.elapsed for run in runs])
    busy = np.array([_useful(run) for run in runs]) / times
    fit = laws.gustafson(ranks, busy) if weak else laws.amdahl(ranks, times)
    # Gustafson's law holds the time fixed, so cannot extrapolate it. Each doubling is taken to add the same.
    axis = np.log2 if weak else np.reciprocal
    line = laws.Line(axis(ranks), times)
    if (misfit := max(fit["misfit"], line.misfit)) > _POOR_FIT:
        message = (
            f"The runs are typically {misfit:.0%} off the fitted law, so nothing is extrapolated from it."
        )
        warnings.append(warning("poor_fit", message))
        return fit, []
    if not weak and line.terms[0] < 0:
        warnings.append(
            warning("superlinear", "The time falls faster than the ranks grow, which will not last.")
        )
    rows = []
    for target in targets:
        time, half = line.at(axis(float(target)))
        if time > 0:
            known = {"ranks": target, "elapsed": time, "interval": [max(0, time - half), time + half]}
            rows.append(known | _gain(target, time, base, weak))
    return fit, rows


def _parts(runs: list[Run], weak: bool) -> list[Json]:
    """Clusters and calls with their time on the mean rank, by what they lose at the largest size."""
    largest = runs[-1]
    names = [shared_names(largest, run) for run in runs]
    found = [stretches(run, theirs) for run, (_, theirs) in zip(runs, names, strict=True)]
    partial = [of_run for run, of_run in zip(runs, found, strict=True) if run.lacks_edges]
    parts: list[Json] = [
        {
            "kind": "cluster",
            "ids": stretch.about()["ids"],
            "name": ", ".join(stretch.code),
            "times": [of_run[key].time if key in of_run else None for of_run in found],
        }
        for key, stretch in found[-1].items()
        if stretch.clusters and all(key in of_run and of_run[key].count for of_run in partial)
    ]
    parts += [
        {"kind": "call", "ids": [], "name": call, "times": [run.call_time(call) for run in runs]}
        for call in largest.report["calls"]
    ]
    return _by_loss(parts, runs, weak)


def _functions(runs: list[Run], weak: bool) -> list[Json]:
    found = list(map(function_times, runs))
    parts = [
        {
            "kind": "function",
            "ids": [],
            "name": name,
            "times": [each.get(name, {}).get("time") for each in found],
        }
        for name in found[-1]
    ]
    return _by_loss(parts, runs, weak)


def _by_loss(parts: list[Json], runs: list[Run], weak: bool) -> list[Json]:
    largest = runs[-1]
    for part in parts:
        known = [(run, time) for run, time in zip(runs, part["times"], strict=True) if time is not None]
        base, start = known[0]
        lost = {
            r.ranks: (t - start * (1 if weak else base.ranks / r.ranks)) / r.elapsed for r, t in known[1:]
        }
        part["lost"] = lost.get(largest.ranks)
        stopped = [ranks for ranks, share in lost.items() if share >= _STOPPED]
        part["stops_at"] = stopped[0] if largest.ranks in stopped else None
    return sorted(parts, key=lambda part: -(part["lost"] or 0))
