"""Shows the result of `compare.scaling`."""

from onlinetrace.report.across.common import (
    MOST_ROWS,
    between,
    caveats,
    error_bars,
    figure,
    ids,
    shown,
    warnings,
)
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import NOISE_COLOUR, Section, Table
from onlinetrace.report.words import clipped, number, percent, seconds, short_names
from onlinetrace.store.layout import Json
from onlinetrace.units import several

# Each factor is the product of those indented below it.
_TREE = {
    "global": "global",
    "parallel": "  parallel",
    "load_balance": "    load balance",
    "communication": "    communication",
    "serialisation": "      serialisation",
    "transfer": "      transfer",
    "computation_scaling": "  computation scaling",
}
_TOO_WIDE = 0.5  # an interval of the serial fraction that says nothing
_IDEAL = {"mode": "lines", "name": "ideal", "line": {"color": NOISE_COLOUR, "dash": "dot"}}


def sections(result: Json) -> list[Section]:
    parts = [_parts(result, "parts", "What stops scaling", "cluster or call")]
    parts += [_parts(result, "functions", "Functions", "function")] if result["functions"] else []
    return [_speedup(result), _factors(result["runs"]), *parts, *warnings(result)]


def _over_ranks(traces: list[Json], ranks: list[int], title: str, axis: Json) -> Json:
    return figure(traces, "ranks", title, xaxis={"type": "log", "tickvals": ranks}, yaxis=axis)


def _speedup(result: Json) -> Section:
    runs, beyond, fit = result["runs"], result["extrapolation"], result["fit"]
    first, last = runs[0], runs[-1]
    lines = [
        *caveats(result),
        f"From {first['ranks']:,} to {last['ranks']:,} ranks the speed-up is {last['speedup']:.2f}, "
        f"an efficiency of {percent(last['efficiency'])}.",
    ]
    if fit and fit["interval"][1] - fit["interval"][0] > _TOO_WIDE:
        lines.append("The runs are too few or too uneven to give a serial fraction.")
    elif fit:
        lines.append(
            f"By {fit['law'].title()}'s law the serial fraction is {percent(fit['serial_fraction'])} "
            f"(95% interval {between(fit['interval'], '.1%')})."
        )

    def cells(row: Json, note: str) -> list[str]:
        return [
            number(row["ranks"]),
            seconds(row["elapsed"]),
            f"{row['speedup']:.2f}",
            percent(row["efficiency"]),
            note,
        ]

    rows = [
        cells(run, run["folder"] + (f" (median of {run['repeats']})" if run["repeats"] > 1 else ""))
        for run in runs
    ]
    rows += [cells(row, "extrapolated: " + " to ".join(map(seconds, row["interval"]))) for row in beyond]
    table = Table(["ranks", "time", "speed-up", "efficiency", "from"], "rrrrl", rows)
    return Section(f"{result['kind'].title()} scaling", lines, [table], [_times(result)])


def _times(result: Json) -> Json:
    def points(rows: list[Json], name: str) -> Json:
        return {"name": name, "x": [row["ranks"] for row in rows], "y": [row["elapsed"] for row in rows]}

    first, beyond = result["runs"][0], result["extrapolation"]
    ranks = sorted(row["ranks"] for row in result["runs"] + beyond)
    ideal = [first["elapsed"] * (first["ranks"] / n if result["kind"] == "strong" else 1) for n in ranks]
    guess: Json = points(beyond, "extrapolated") | {
        "mode": "markers",
        "marker": {"symbol": "circle-open", "size": 9},
    }
    guess["error_y"] = error_bars(guess["y"], [row["interval"] for row in beyond])
    traces = [points(result["runs"], "measured"), guess, {"x": ranks, "y": ideal, **_IDEAL}]
    axis = (
        {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
        if result["kind"] == "strong"
        else {"rangemode": "tozero"}
    )
    return _over_ranks(traces, ranks, "time (s)", axis)


def _factors(runs: list[Json]) -> Section:
    ranks = [run["ranks"] for run in runs]
    rows = [[label, *(percent(run["pop"][name]) for run in runs)] for name, label in _TREE.items()]
    table = Table(["ranks", *map(number, ranks)], "l" + "r" * len(runs), rows)
    traces = [
        {"name": label.strip(), "x": ranks, "y": [run["pop"][name] for run in runs]}
        for name, label in _TREE.items()
    ]
    plot = _over_ranks(traces, ranks, "efficiency", {"tickformat": ".0%", "rangemode": "tozero"})
    return Section("Efficiency", tables=[table], figures=[plot])


def _parts(result: Json, key: str, title: str, noun: str) -> Section:
    ranks, elapsed = [run["ranks"] for run in result["runs"]], result["runs"][-1]["elapsed"]
    parts = [part for part in result[key] if part["times"][-1] >= 0.002 * elapsed][:MOST_ROWS]
    names = [
        (f"cluster {ids(part['ids'])} " if part["ids"] else "") + short_names(part["name"]) for part in parts
    ]
    subjects = [f"function {name}" if key == "functions" else name for name in names]
    lines = [
        f"{name[0].upper()}{name[1:]} stops scaling at {several(part['stops_at'], 'rank')}, "
        f"and loses {percent(part['lost'])} of the run at {ranks[-1]:,}."
        for name, part in zip(subjects, parts, strict=True)
        if part["stops_at"]
    ]
    rows = [
        [name, *map(seconds, part["times"]), shown(part["lost"], "+.1%")]
        for name, part in zip(names, parts, strict=True)
    ]
    table = Table(["ranks", *map(number, ranks), "lost"], "l" + "r" * (len(ranks) + 1), rows)
    traces = [
        {"name": plot_text(clipped(name, 50)), "x": ranks, "y": part["times"]}
        for name, part in zip(names, parts, strict=True)
    ]
    return Section(
        title,
        lines[:3] or [f"No {noun} loses much against ideal scaling."],
        [table],
        [_over_ranks(traces, ranks, "time on the mean rank (s)", {"rangemode": "tozero"})],
        ["Times are means over ranks. Lost is the time beyond ideal scaling, as a share of the largest run."],
    )
