"""How much repeated runs differ, and what in their context goes with it."""

from collections import defaultdict

import numpy as np
from msgspec import Struct
from scipy.special import stdtr

from onlinetrace.compare.features import FEWEST_REPEATS, FOLLOW_THE_TIME, METRICS, SUMMARIES, ModelScores
from onlinetrace.compare.model import learn
from onlinetrace.compare.noise import Interval
from onlinetrace.compare.repeats import Warnings, doubts, whole_runs
from onlinetrace.compare.run import Experiment, Run, RunSummary
from onlinetrace.errors import InputError
from onlinetrace.model.notices import Notice


class TimeSpread(Struct):
    program: Experiment
    runs: int
    mean: float
    min: float
    median: float
    p75: float
    p95: float
    p99: float
    max: float
    deviation: float | None = None  # these are None for a single run
    cv: float | None = None
    max_over_min: float | None = None


class Correlation(Struct):
    metric: str
    r: float | None
    p: float | None
    by_summary: dict[str, float | None]
    follows_time: bool


class RunInContext(RunSummary):
    standardised: float | None
    estimate: float | None
    interval: Interval | None
    context: dict[str, float | None]


class Variability(Struct, kw_only=True):
    """docs/formats.md gives each field's meaning."""

    programs: list[TimeSpread]
    correlations: list[Correlation]
    r2: float | None
    model: ModelScores | None
    declined: Notice | None
    runs: list[RunInContext]
    warnings: Warnings


def variability(runs: list[Run]) -> Variability:
    runs, warnings = whole_runs(runs)
    groups: dict[Experiment, list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.program].append(run)
    if all(len(group) < 2 for group in groups.values()):
        raise InputError(
            "No two of these runs are finished runs of the same command on the same number of ranks. "
            "Give repeats of one experiment, or use `onlinetrace compare` or `onlinetrace scaling`."
        )
    warnings += [
        Notice(
            "single_run",
            figures={"size": run.ranks},
            quoted={"run": run.name, "command": run.program.command},
        )
        for run, *others in groups.values()
        if not others
    ]
    spreads = {program: _spread(group) for program, group in groups.items()}
    model = learn(runs, [], left_out=True)
    rows = []
    for run in runs:
        spread, known = spreads[run.program], model.estimates.get(run)
        standardised = (run.elapsed - spread.mean) / spread.deviation if spread.deviation else None
        estimate, interval = (known.estimate, known.interval) if known else (None, None)
        context = {metric: run.context(metric) for metric in METRICS}
        rows.append(RunInContext(*run.summary(), standardised, estimate, interval, context))
    return Variability(
        programs=list(spreads.values()),
        correlations=_correlations(list(groups.values())),
        r2=model.scores.r2,
        model=None if model.scores.declined else model.scores,
        declined=model.scores.declined,
        runs=rows,
        warnings=warnings + doubts(runs),
    )


def _spread(runs: list[Run]) -> TimeSpread:
    times = np.array([run.elapsed for run in runs])
    quantiles = np.percentile(times, [0, 50, 75, 95, 99, 100]).tolist()
    spread = TimeSpread(runs[0].program, len(runs), float(times.mean()), *quantiles)
    if len(runs) > 1:
        spread.deviation = float(times.std(ddof=1))
        spread.cv, spread.max_over_min = spread.deviation / spread.mean, spread.max / spread.min
    return spread


def _correlations(groups: list[list[Run]]) -> list[Correlation]:
    """Pearson's r of each metric with the time. Those that could be causes come first, strongest first."""
    rows = []
    for metric in METRICS:
        tests = {summary: _pearson(groups, metric, summary) for summary in SUMMARIES}
        by_summary = {summary: r for summary, (r, _) in tests.items()}
        rows.append(Correlation(metric, *tests["mean"], by_summary, metric in FOLLOW_THE_TIME))
    return sorted(rows, key=lambda row: (row.follows_time, row.r is None, -abs(row.r or 0)))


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
