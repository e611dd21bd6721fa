"""Shows the result of `runs.compare`."""

from onlinetrace.report.across.common import MOST_ROWS, between, figure, ids, shown, warnings
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import PALETTE, Section, Table
from onlinetrace.report.words import UNKNOWN, clipped, seconds
from onlinetrace.store.layout import Json

_FAIR = {True: "Fair.", False: "Not fair.", None: "It is not known whether this is fair."}
# Parts with less of the run than this, in both runs, are left to the JSON.
_SMALL = 0.002


def sections(result: Json) -> list[Section]:
    return [_verdict(result), _parts(result), *_phases(result), *warnings(result)]


def _verdict(result: Json) -> Section:
    longer = 1 / result["speedup"] - 1
    took = f"B took {abs(longer):.1%} {'longer' if longer > 0 else 'less time'} than A"
    verdict = {
        True: f"{took}.",
        False: f"No difference beyond the noise: {took}.",
        None: f"{took}, which may be noise.",
    }[result["different"]]
    speedup = f"Speed-up {result['speedup']:.3f}"
    if result["interval"]:
        speedup += f" (95% interval {between(result['interval'], '.3f')})"
    lines = [f"{verdict} {speedup}."]
    if row := next(
        (row for row in result["clusters"] if row["different"] and _counts(row, result, 0.01)), None
    ):
        how = "longer" if row["change"] > 0 else "less time"
        name = f"cluster {ids(row['b']['ids'] or row['a']['ids'])} at {', '.join(row['code'])}"
        lines.append(f"The computation that changed most is {name}: it took {abs(row['change']):.1%} {how}.")
    lines.append(f"{_FAIR[result['fair']]} {result['reason']}")
    rows = [
        [name.upper(), run["folder"], clipped(run["program"], 80), seconds(run["elapsed"])]
        for name, run in ((name, result[name]) for name in "ab")
    ]
    return Section("Comparison", lines, [Table(["", "folder", "program", "time"], "lllr", rows)])


def _counts(row: Json, result: Json, share: float) -> bool:
    return any(row[side] and row[side]["time"] >= share * result[side]["elapsed"] for side in "ab")


def _times(row: Json) -> list[str]:
    times = [seconds(row[side] and row[side]["time"]) for side in "ab"]
    change = "only in A" if not row["b"] else "only in B" if not row["a"] else shown(row["change"], "+.1%")
    return [*times, _signed(row["gap"]), change]


def _signed(time: float) -> str:
    time = round(time, 9)
    return ("+" if time > 0 else "") + seconds(time)


def _numbers(row: Json) -> str:
    """A's ids, and B's if they differ."""
    return " → ".join(dict.fromkeys(ids(row[side]["ids"]) if row[side] else UNKNOWN for side in "ab"))


def _parts(result: Json) -> Section:
    named = [(f"cluster {_numbers(row)}", ", ".join(row["code"]), row) for row in result["clusters"]]
    named += [(row["call"], row["code"] or "", row) for row in result["calls"]]
    named.sort(key=lambda part: -abs(part[2]["gap"]))
    top = [part for part in named if _counts(part[2], result, _SMALL)][:MOST_ROWS]
    rest = result["b"]["elapsed"] - result["a"]["elapsed"] - sum(row["gap"] for *_, row in top)
    rows = [[name, code, *_times(row), between(row.get("interval"), "+.1%")] for name, code, row in top]
    rows.append(["all else", "", "", "", _signed(rest), "", ""])
    table = Table(["part", "code", "A", "B", "B - A", "change", "interval"], "llrrrrr", rows)
    labels = [plot_text(clipped(f"{name} {code}", 50)) for name, code, _ in top]
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": side.upper(),
            "y": labels,
            "x": [row[side] and row[side]["time"] for *_, row in top],
        }
        for side in "ab"
    ]
    steps = {
        "type": "waterfall",
        "orientation": "h",
        "y": [*labels, "all else", "whole run"],
        "x": [*(row["gap"] for *_, row in top), rest, 0],
        "measure": ["relative"] * (len(top) + 1) + ["total"],
        "increasing": {"marker": {"color": PALETTE[5]}},
        "decreasing": {"marker": {"color": PALETTE[2]}},
        "totals": {"marker": {"color": PALETTE[7]}},
    }
    downwards: Json = {"autorange": "reversed"}
    figures = [
        figure([steps], "B - A (s)", "", yaxis=downwards),
        figure(bars, "time on the mean rank (s)", "", yaxis=downwards),
    ]
    notes = [
        "Times are means over ranks. A cluster's change leaves out start-up and stray bursts where it can."
    ]
    return Section(
        "Where the time went", tables=[table.without_empty_columns()], figures=figures, notes=notes
    )


def _phases(result: Json) -> list[Section]:
    rows = [
        [_numbers(row), row["code"], *_times(row)] for row in result["phases"] if _counts(row, result, _SMALL)
    ]
    table = Table(["phase", "code", "A", "B", "B - A", "change"], "llrrrr", rows[:MOST_ROWS])
    return [Section("Phases", tables=[table])] if rows else []
