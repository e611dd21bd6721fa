"""Shows the result of `compare.scaling`."""

from onlinetrace.compare.scaling import ExtrapolatedSize, MeasuredSize, ScaledPart, Scaling
from onlinetrace.report.across.common import (
    MOST_ROWS,
    SMALL_PART,
    between,
    caveats,
    error_bars,
    ids,
    shown,
    warning_sections,
)
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import NOISE_COLOUR, Axis, Figure, Section, Table, Trace, figure
from onlinetrace.report.words import clipped, number, percent, seconds, short_names
from onlinetrace.units import several

# Each factor is the product of those indented below it.
_TREE = {
    "overall": "global",
    "parallel": "  parallel",
    "load_balance": "    load balance",
    "communication": "    communication",
    "serialisation": "      serialisation",
    "transfer": "      transfer",
    "computation_scaling": "  computation scaling",
}
_TOO_WIDE = 0.5  # an interval of the serial fraction that says nothing
_MOST_SENTENCES = 3  # about parts that stop scaling


def sections(result: Scaling) -> list[Section]:
    parts = [_parts(result.parts, result.runs, "What stops scaling", "cluster or call")]
    parts += [_parts(result.functions, result.runs, "Functions", "function")] if result.functions else []
    return [_speedup(result), _factors(result.runs), *parts, *warning_sections(result.warnings)]


def _over_ranks(traces: list[Trace], ranks: list[int], title: str, axis: Axis) -> Figure:
    return figure(traces, "ranks", title, {"type": "log", "tickvals": ranks}, axis)


def _speedup(result: Scaling) -> Section:
    first, last, fit = result.runs[0], result.runs[-1], result.fit
    lines = [
        *caveats(result.warnings),
        f"From {first.ranks:,} to {last.ranks:,} ranks the speed-up is {last.speedup:.2f}, "
        f"an efficiency of {percent(last.efficiency)}.",
    ]
    if fit and fit.interval[1] - fit.interval[0] > _TOO_WIDE:
        lines.append("The runs are too few or too uneven to give a serial fraction.")
    elif fit:
        lines.append(
            f"By {fit.law.title()}'s law the serial fraction is {percent(fit.serial_fraction)} "
            f"(95% interval {between(fit.interval, '.1%')})."
        )
    rows = [*map(_cells, result.runs), *map(_cells, result.extrapolation)]
    table = Table(["ranks", "time", "speed-up", "efficiency", "from"], "rrrrl", rows)
    return Section(f"{result.kind.title()} scaling", lines, [table], [_times(result)])


def _cells(size: MeasuredSize | ExtrapolatedSize) -> list[str]:
    if isinstance(size, MeasuredSize):
        origin = size.folder + (f" (median of {size.repeats})" if size.repeats > 1 else "")
    else:
        origin = "extrapolated: " + " to ".join(map(seconds, size.interval))
    return [
        number(size.ranks),
        seconds(size.elapsed),
        f"{size.speedup:.2f}",
        percent(size.efficiency),
        origin,
    ]


def _times(result: Scaling) -> Figure:
    runs, beyond, is_strong = result.runs, result.extrapolation, result.kind == "strong"
    measured = Trace(name="measured", x=[run.ranks for run in runs], y=[run.elapsed for run in runs])
    guessed = Trace(
        name="extrapolated",
        x=[size.ranks for size in beyond],
        y=[size.elapsed for size in beyond],
        mode="markers",
        marker={"symbol": "circle-open", "size": 9},
        error_y=error_bars([(size.elapsed, size.interval) for size in beyond]),
    )
    ranks = sorted([run.ranks for run in runs] + [size.ranks for size in beyond])
    times = [runs[0].elapsed * (runs[0].ranks / size if is_strong else 1) for size in ranks]
    ideal = Trace(name="ideal", x=ranks, y=times, mode="lines", line={"color": NOISE_COLOUR, "dash": "dot"})
    logarithmic: Axis = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    axis: Axis = logarithmic if is_strong else {"rangemode": "tozero"}
    return _over_ranks([measured, guessed, ideal], ranks, "time (s)", axis)


def _factors(runs: list[MeasuredSize]) -> Section:
    ranks = [run.ranks for run in runs]
    factors = {label: [getattr(run.pop, name) for run in runs] for name, label in _TREE.items()}
    rows = [[label, *map(percent, values)] for label, values in factors.items()]
    table = Table(["ranks", *map(number, ranks)], "l" + "r" * len(runs), rows)
    traces = [Trace(name=label.strip(), x=ranks, y=values) for label, values in factors.items()]
    plot = _over_ranks(traces, ranks, "efficiency", {"tickformat": ".0%", "rangemode": "tozero"})
    return Section("Efficiency", tables=[table], figures=[plot])


def _parts(parts: list[ScaledPart], runs: list[MeasuredSize], title: str, noun: str) -> Section:
    ranks = [run.ranks for run in runs]
    lines, rows, traces = [], [], []
    notable = [part for part in parts if (part.times[-1] or 0) >= SMALL_PART * runs[-1].elapsed]
    for part in notable[:MOST_ROWS]:
        name = (f"cluster {ids(part.ids)} " if part.ids else "") + short_names(part.name)
        subject = f"function {name}" if part.kind == "function" else name
        if part.stops_at:
            lines.append(
                f"{subject[:1].upper()}{subject[1:]} stops scaling at {several(part.stops_at, 'rank')}, "
                f"and loses {percent(part.lost)} of the run at {ranks[-1]:,}."
            )
        rows.append([name, *map(seconds, part.times), shown(part.lost, "+.1%")])
        traces.append(Trace(name=plot_text(clipped(name, 50)), x=ranks, y=part.times))
    return Section(
        title,
        lines[:_MOST_SENTENCES] or [f"No {noun} loses much against ideal scaling."],
        [Table(["ranks", *map(number, ranks), "lost"], "l" + "r" * (len(ranks) + 1), rows)],
        [_over_ranks(traces, ranks, "time on the mean rank (s)", {"rangemode": "tozero"})],
        ["Times are means over ranks. Lost is the time beyond ideal scaling, as a share of the largest run."],
    )
