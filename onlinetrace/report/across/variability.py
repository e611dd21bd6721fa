"""Shows the result of `compare.variability`."""

from collections import defaultdict

from onlinetrace.compare.features import ModelScores
from onlinetrace.compare.run import Experiment
from onlinetrace.compare.variability import RunInContext, Variability
from onlinetrace.report.across.common import between, caveats, error_bars, shown, warning_sections
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import NOISE_COLOUR, Figure, Section, Table, Trace, figure
from onlinetrace.report.wording.across import program_name, sentence
from onlinetrace.report.words import number, percent, seconds, told_apart

_TIME = "run time (standard deviations from its program's mean)"
_EXTREMES = 6  # runs listed from each end


def sections(result: Variability) -> list[Section]:
    model = [_model(result.model, result.runs)] if result.model else []
    no_model = [Section("Model", [f"No model. {sentence(result.declined)}"])] if result.declined else []
    return [_spread(result), _correlations(result), *model, *no_model, *warning_sections(result.warnings)]


def _names(runs: list[RunInContext], most: int = 80) -> dict[Experiment, str]:
    """Each program's command, shortened."""
    programs = sorted({run.program for run in runs}, key=program_name)
    return dict(zip(programs, told_apart(list(map(program_name, programs)), most), strict=True))


def _by_program(runs: list[RunInContext]) -> list[tuple[Trace, list[RunInContext]]]:
    """The start of a trace for each program, and its runs."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.program].append(run)
    return [
        (
            Trace(name=plot_text(name), text=[plot_text(run.folder) for run in groups[program]]),
            groups[program],
        )
        for program, name in _names(runs, 50).items()
    ]


def _spread(result: Variability) -> Section:
    worst = max(result.programs, key=lambda spread: spread.max_over_min or 0)
    names = _names(result.runs)
    line = f"The slowest run of {names[worst.program]} took {worst.max_over_min:.2f} times as long as the fastest."
    rows = [
        [
            names[spread.program],
            number(spread.runs),
            *map(seconds, (spread.min, spread.median, spread.p95, spread.max, spread.mean)),
            percent(spread.cv),
            shown(spread.max_over_min, ".2f"),
        ]
        for spread in result.programs
    ]
    table = Table(
        ["program", "runs", "min", "median", "p95", "max", "mean", "CV", "max/min"], "l" + "r" * 8, rows
    )
    boxes = [
        trace | Trace(type="box", boxpoints="all", showlegend=False, x=[run.elapsed for run in runs])
        for trace, runs in _by_program(result.runs)
    ]
    return Section(
        "Variability", [*caveats(result.warnings), line], [table], [figure(boxes, "run time (s)", "")]
    )


def _correlations(result: Variability) -> Section:
    title = "What goes with the run time"
    known = [row for row in result.correlations if row.r is not None]
    if not known:
        return Section(title, ["Too few runs have a context that varies to correlate it with their time."])
    rows = [
        [
            row.metric + "*" * row.follows_time,
            shown(row.r, "+.2f"),
            shown(row.by_summary["p95"], "+.2f"),
            "<0.001" if (row.p or 0) < 0.001 else shown(row.p, ".3f"),
        ]
        for row in known
    ]
    metric = known[0].metric
    traces = [
        trace
        | Trace(mode="markers", x=[run.context[metric] for run in runs], y=[run.standardised for run in runs])
        for trace, runs in _by_program(result.runs)
    ]
    notes = ["r is Pearson's, for the mean over hosts and for their 95th percentile."]
    if any(row.follows_time for row in known):
        notes.append(
            "* Contains the job's own bytes divided by its time, so it is an effect and not a cause."
        )
    table = Table(["metric", "r", "r of p95", "p"], "lrrr", rows)
    return Section(title, [], [table], [figure(traces, metric, "standardised run time")], notes)


def _model(model: ModelScores, all_runs: list[RunInContext]) -> Section:
    names = _names(all_runs)
    lines = [
        f"Cross-validated R² is {model.r2:.2f} over {model.runs} runs (the forest's is "
        f"{model.forest_r2:.2f}), and {model.coverage:.0%} of them lie in their intervals.",
        *(f"Left out of training, {names[row.program]} has R² {row.r2:.2f}." for row in model.left_out),
    ]
    runs = sorted((run for run in all_runs if run.interval), key=lambda run: run.estimate or 0)
    listed = runs if len(runs) <= 2 * _EXTREMES else runs[:_EXTREMES] + runs[-_EXTREMES:]
    rows = [
        [
            run.folder,
            seconds(run.elapsed),
            shown(run.standardised, "+.2f"),
            shown(run.estimate, "+.2f"),
            between(run.interval, "+.2f"),
        ]
        for run in listed
    ]
    notes = ["Estimates are in standard deviations of the program's time. Above 0, conditions were bad."]
    if len(listed) < len(runs):
        notes.append("These are the most favoured and the most hindered runs; --json has all.")
    if unsure := len(all_runs) - len(runs):
        notes.append(f"{unsure} runs have no estimate: the models disagree, or know no such context.")
    table = Table(["run", "time", "standardised", "estimate", "interval"], "lrrrr", rows)
    return Section("Model", lines, [table], [_estimates(runs)], notes)


def _estimates(runs: list[RunInContext]) -> Figure:
    """The runs are in the order of their estimates."""
    traces = []
    for trace, group in _by_program(runs):
        x, y = [run.standardised for run in group], [run.estimate for run in group]
        bars = error_bars([(run.estimate or 0, run.interval) for run in group if run.interval])
        traces.append(trace | Trace(mode="markers", x=x, y=y, error_y=bars))
    ends = [run.estimate for run in runs[:1] + runs[-1:]]
    equal = Trace(x=ends, y=ends, mode="lines", line={"color": NOISE_COLOUR}, showlegend=False)
    return figure([*traces, equal], _TIME, "estimate from the context")
