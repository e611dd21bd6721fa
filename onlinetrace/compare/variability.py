"""How much repeated runs differ, and what in their context goes with it."""

from collections import defaultdict

import numpy as np
from scipy.special import stdtr

from onlinetrace.compare.features import FEWEST_REPEATS, FOLLOW_THE_TIME, METRICS, SUMMARIES
from onlinetrace.compare.model import learn
from onlinetrace.compare.run import Json, Run, doubts, warning, whole_runs
from onlinetrace.errors import InputError


def variability(runs: list[Run]) -> Json:
    runs, warnings = whole_runs(runs)
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.program].append(run)
    if all(len(group) < 2 for group in groups.values()):
        raise InputError(
            "No two of these runs are finished runs of the same command on the same number of ranks. "
            "Give repeats of one experiment, or use `onlinetrace compare` or `onlinetrace scaling`."
        )
    warnings += [
        warning("single_run", f"{group[0].name} is the only run of {program}, so it has no spread.")
        for program, group in groups.items()
        if len(group) == 1
    ]
    programs = {program: _spread(group) for program, group in groups.items()}
    model = learn(runs, [], left_out=True)
    rows = []
    for run in runs:
        spread = programs[run.program]
        deviations = (run.elapsed - spread["mean"]) / spread["deviation"] if spread["deviation"] else None
        estimate = model.estimates.get(run) or {"estimate": None, "interval": None}
        context = {metric: run.context(metric) for metric in METRICS}
        rows.append(run.about() | {"standardised": deviations, **estimate, "context": context})
    return {
        "programs": [{"program": program, **spread} for program, spread in programs.items()],
        "correlations": _correlations(list(groups.values())),
        "r2": model.about["r2"],
        "model": None if model.about["declined"] else model.about,
        "declined": model.about["declined"],
        "runs": rows,
        "warnings": warnings + doubts(runs),
    }


def _spread(runs: list[Run]) -> Json:
    times = np.array([run.elapsed for run in runs])
    deviation = float(times.std(ddof=1)) if len(runs) > 1 else None
    return {
        "runs": len(runs),
        "mean": float(times.mean()),
        "deviation": deviation,
        "cv": None if deviation is None else deviation / float(times.mean()),
        "min": float(times.min()),
        "median": float(np.median(times)),
        **{f"p{percent}": float(np.percentile(times, percent)) for percent in (75, 95, 99)},
        "max": float(times.max()),
        "max_over_min": float(times.max() / times.min()) if len(runs) > 1 else None,
    }


def _correlations(groups: list[list[Run]]) -> list[Json]:
    """Pearson's r of each metric with the time. Those that could be causes come first, strongest first."""
    rows = []
    for metric in METRICS:
        r, chance = _pearson(groups, metric, "mean")
        summaries = {summary: _pearson(groups, metric, summary)[0] for summary in SUMMARIES}
        follows = metric in FOLLOW_THE_TIME
        rows.append({"metric": metric, "r": r, "p": chance, "by_summary": summaries, "follows_time": follows})
    return sorted(rows, key=lambda row: (row["follows_time"], row["r"] is None, -abs(row["r"] or 0)))


def _pearson(groups: list[list[Run]], metric: str, summary: str) -> tuple[float | None, float | None]:
    """r and its two-sided p. Each program is standardised apart, or their differences would count."""
    products, count, freedom = 0.0, 0, -1
    for group in groups:
        pairs = np.array([(run.context(metric, summary), run.elapsed) for run in group], float)
        pairs = pairs[~np.isnan(pairs[:, 0])]
        if len(pairs) > 2 and np.ptp(pairs, axis=0).all():
            products += float(np.corrcoef(pairs.T)[0, 1]) * len(pairs)
            count, freedom = count + len(pairs), freedom + len(pairs) - 1
    if count < FEWEST_REPEATS:
        return None, None
    r = products / count
    return r, float(2 * stdtr(freedom, -abs(r) * np.sqrt(freedom / max(1 - r * r, 1e-12))))
