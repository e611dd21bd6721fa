"""Shows the result of `compare.variability`."""

from onlinetrace.report.across.common import between, caveats, error_bars, figure, shown, warnings
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import NOISE_COLOUR, Section, Table
from onlinetrace.report.words import number, percent, seconds, told_apart
from onlinetrace.store.layout import Json

_TIME = "run time (standard deviations from its program's mean)"
_EXTREMES = 6  # runs listed from each end


def sections(result: Json) -> list[Section]:
    return [_spread(result), _correlations(result), _model(result), *warnings(result)]


def _names(runs: list[Json], most: int = 80) -> dict[str, str]:
    """Each program's command, shortened."""
    programs = sorted({run["program"] for run in runs})
    return dict(zip(programs, told_apart(programs, most), strict=True))


def _by_program(runs: list[Json]) -> list[tuple[Json, list[Json]]]:
    """The start of a trace for each program, and its runs."""
    groups = [
        (name, [run for run in runs if run["program"] == program])
        for program, name in _names(runs, 50).items()
    ]
    return [
        ({"name": plot_text(name), "text": [plot_text(run["folder"]) for run in group]}, group)
        for name, group in groups
    ]


def _spread(result: Json) -> Section:
    worst = max(result["programs"], key=lambda program: program["max_over_min"] or 0)
    names = _names(result["runs"])
    name = names[worst["program"]]
    line = f"The slowest run of {name} took {worst['max_over_min']:.2f} times as long as the fastest."
    times = ("min", "median", "p95", "max", "mean")
    rows = [
        [
            names[program["program"]],
            number(program["runs"]),
            *(seconds(program[name]) for name in times),
            percent(program["cv"]),
            shown(program["max_over_min"], ".2f"),
        ]
        for program in result["programs"]
    ]
    table = Table(["program", "runs", *times, "CV", "max/min"], "l" + "r" * 8, rows)
    boxes = [
        trace
        | {"type": "box", "boxpoints": "all", "showlegend": False, "x": [run["elapsed"] for run in runs]}
        for trace, runs in _by_program(result["runs"])
    ]
    return Section("Variability", [*caveats(result), line], [table], [figure(boxes, "run time (s)", "")])


def _correlations(result: Json) -> Section:
    title = "What goes with the run time"
    known = [row for row in result["correlations"] if row["r"] is not None]
    if not known:
        return Section(title, ["Too few runs have a context that varies to correlate it with their time."])
    rows = [
        [
            row["metric"] + "*" * row["follows_time"],
            f"{row['r']:+.2f}",
            shown(row["by_summary"]["p95"], "+.2f"),
            "<0.001" if row["p"] < 0.001 else f"{row['p']:.3f}",
        ]
        for row in known
    ]
    metric = known[0]["metric"]
    traces = [
        trace
        | {
            "mode": "markers",
            "x": [run["context"][metric] for run in runs],
            "y": [run["standardised"] for run in runs],
        }
        for trace, runs in _by_program(result["runs"])
    ]
    notes = ["r is Pearson's, for the mean over hosts and for their 95th percentile."]
    if any(row["follows_time"] for row in known):
        notes.append(
            "* Contains the job's own bytes divided by its time, so it is an effect and not a cause."
        )
    table = Table(["metric", "r", "r of p95", "p"], "lrrr", rows)
    return Section(title, [], [table], [figure(traces, metric, "standardised run time")], notes)


def _model(result: Json) -> Section:
    model = result["model"]
    if model is None:
        return Section("Model", [f"No model. {result['declined']}"])
    names = _names(result["runs"])
    lines = [
        f"Cross-validated R² is {model['r2']:.2f} over {model['runs']} runs (the forest's is "
        f"{model['forest_r2']:.2f}), and {model['coverage']:.0%} of them lie in their intervals.",
        *(
            f"Left out of training, {names[row['program']]} has R² {row['r2']:.2f}."
            for row in model["left_out"]
        ),
    ]
    runs = [run for run in result["runs"] if run["estimate"] is not None]
    runs.sort(key=lambda run: run["estimate"])
    listed = runs if len(runs) <= 2 * _EXTREMES else runs[:_EXTREMES] + runs[-_EXTREMES:]
    rows = [
        [
            run["folder"],
            seconds(run["elapsed"]),
            shown(run["standardised"], "+.2f"),
            f"{run['estimate']:+.2f}",
            between(run["interval"], "+.2f"),
        ]
        for run in listed
    ]
    notes = ["Estimates are in standard deviations of the program's time. Above 0, conditions were bad."]
    if len(listed) < len(runs):
        notes.append("These are the most favoured and the most hindered runs; --json has all.")
    if unsure := len(result["runs"]) - len(runs):
        notes.append(f"{unsure} runs have no estimate: the models disagree, or know no such context.")
    table = Table(["run", "time", "standardised", "estimate", "interval"], "lrrrr", rows)
    return Section("Model", lines, [table], [_estimates(runs)], notes)


def _estimates(runs: list[Json]) -> Json:
    traces = []
    for trace, group in _by_program(runs):
        y = [run["estimate"] for run in group]
        bars = error_bars(y, [run["interval"] for run in group])
        traces.append(
            trace | {"mode": "markers", "x": [r["standardised"] for r in group], "y": y, "error_y": bars}
        )
    ends = [runs[0]["estimate"], runs[-1]["estimate"]]
    equal = {"x": ends, "y": ends, "mode": "lines", "line": {"color": NOISE_COLOUR}, "showlegend": False}
    return figure([*traces, equal], _TIME, "estimate from the context")
