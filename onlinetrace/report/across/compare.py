"""Shows the result of `compare.two_runs`."""

from onlinetrace.report.across.common import MOST_ROWS, between, figure, ids, shown, warnings
from onlinetrace.report.answers import efficiency_table
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import PALETTE, Section, Table
from onlinetrace.report.words import UNKNOWN, clipped, code, seconds, short_names, told_apart
from onlinetrace.store.layout import Json

_FAIR = {True: "Fair.", False: "Not fair.", None: "It is not known whether this is fair."}
# Parts with less of the run than this, in both runs, are left to the JSON.
_SMALL = 0.002
_PART_OF_THE_GAP = 0.1  # a cluster that explains less of it is not named
_SLIGHT = 0.05  # a smaller change is not worth a doubt or a sentence


def sections(result: Json) -> list[Section]:
    if result["obstacle"]:
        return [_verdict(result), *_efficiency(result), *warnings(result)]
    return [
        _verdict(result),
        *_efficiency(result),
        _parts(result),
        *_functions(result),
        *_phases(result),
        *warnings(result),
    ]


def _headline(result: Json) -> list[str]:
    if result["obstacle"]:
        return [f"{result['obstacle']} No speed-up can be given."]
    longer = 1 / result["speedup"] - 1
    took = f"B took {abs(longer):.1%} {'longer' if longer > 0 else 'less time'} than A"
    speedup = f"Speed-up {result['speedup']:.3f}"
    if result["interval"]:
        speedup += f" (95% interval {between(result['interval'], '.3f')})"
    verdict = {
        True: f"{took}.",
        False: f"No difference beyond the noise: {took}."
        if abs(longer) < _SLIGHT
        else f"These runs cannot tell: {took}, but noise can explain that.",
        None: f"{took}, which may be noise.",
    }[result["different"]]
    lines = [each["message"] for each in result["warnings"] if each["code"] == "unfinished"][:1]
    lines += [f"{verdict} {speedup}.", *_efficiency_change(result)]
    least = _PART_OF_THE_GAP * abs(result["b"]["elapsed"] - result["a"]["elapsed"])
    changed = (row for row in result["clusters"] if _may_differ(row) and abs(row["gap"]) >= least)
    if row := next((row for row in changed if _counts(row, result, 0.01)), None):
        how = "longer" if row["change"] > 0 else "less time"
        name = f"cluster {ids(row['b']['ids'] or row['a']['ids'])} at {_place(row)}"
        lines.append(f"The computation that changed most is {name}: it took {abs(row['change']):.1%} {how}.")
    row = next(iter(result["functions"]), None)
    if result["different"] is not False and row and abs(row["gap"]) > max(least, row["error"]):
        lines.append(
            f"The function that changed most is {code(row['name'])}: {_signed(row['gap'])} on the mean rank."
        )
    lines.append(f"{_FAIR[result['fair']]} {result['reason']}")
    if not result["interval"]:
        lines.append(
            "The noise between runs is not known, as a machine can be slower for a whole run. For an interval, "
            "compare folders of three or more repeats, or give --history."
        )
    return lines


def _may_differ(row: Json) -> bool:
    return bool(row["change"]) and row["different"] is not False


def _efficiency_change(result: Json) -> list[str]:
    """The factor that changed most, if that is worth saying."""
    trees = [result[side]["efficiency"] or {} for side in "ab"]
    changes = [
        (abs(trees[1][key] - trees[0][key]), f"{name} went from {trees[0][key]:.0%} to {trees[1][key]:.0%}.")
        for key, name in (("load_balance", "Load balance"), ("communication", "Communication efficiency"))
        if trees[0].get(key) and trees[1].get(key)
    ]
    return [line for change, line in sorted(changes)[-1:] if change >= _SLIGHT]


def _efficiency(result: Json) -> list[Section]:
    trees = {side.upper(): result[side]["efficiency"] or {} for side in "ab"}
    return [Section("Efficiency", tables=[efficiency_table(trees)])] if any(trees.values()) else []


def _verdict(result: Json) -> Section:
    runs = [result["a"], result["b"]]
    programs = told_apart([run["program"] for run in runs], 80)
    rows = [
        [
            name.upper(),
            run["folder"]
            + (f" (one of {run['repeats']}; the time is their mean)" if run["repeats"] > 1 else ""),
            program,
            seconds(run["elapsed"]),
        ]
        for name, run, program in zip("ab", runs, programs, strict=True)
    ]
    return Section("Comparison", _headline(result), [Table(["", "folder", "program", "time"], "lllr", rows)])


def _place(cluster: Json) -> str:
    return short_names(", ".join(cluster["code"]))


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
    named = [(f"cluster {_numbers(row)}", _place(row), row) for row in result["clusters"]]
    named += [(row["call"], short_names(row["code"] or ""), row) for row in result["calls"]]
    named.sort(key=lambda part: -abs(part[2]["gap"]))
    top = [part for part in named if _counts(part[2], result, _SMALL)][:MOST_ROWS]
    rest = result["b"]["elapsed"] - result["a"]["elapsed"] - sum(row["gap"] for *_, row in top)
    rows = [[name, place, *_times(row), between(row.get("interval"), "+.1%")] for name, place, row in top]
    rows.append(["all else", "", "", "", _signed(rest), "", ""])
    table = Table(["part", "code", "A", "B", "B - A", "change", "interval"], "llrrrrr", rows)
    labels = [plot_text(clipped(f"{name} {place}", 50)) for name, place, _ in top]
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


def _functions(result: Json) -> list[Section]:
    rows = [
        [code(row["name"]), *_times(row), f"±{seconds(row['error'])}"]
        for row in result["functions"]
        if _counts(row, result, _SMALL)
    ]
    table = Table(["function", "A", "B", "B - A", "change", "sampling error"], "lrrrrr", rows[:MOST_ROWS])
    return [Section("Functions", tables=[table])] if rows else []


def _phases(result: Json) -> list[Section]:
    rows = [
        [_numbers(row), code(row["code"]), *_times(row)]
        for row in result["phases"]
        if _counts(row, result, _SMALL)
    ]
    table = Table(["phase", "code", "A", "B", "B - A", "change"], "llrrrr", rows[:MOST_ROWS])
    return [Section("Phases", tables=[table])] if rows else []
