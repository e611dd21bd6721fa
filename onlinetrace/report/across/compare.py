"""Shows the result of `compare.two_runs`."""

from collections.abc import Iterator

from onlinetrace.compare.clusters import ClusterDifference
from onlinetrace.compare.differences import CallDifference, Difference, PhaseDifference, Timed, largest_first
from onlinetrace.compare.two_runs import RunComparison
from onlinetrace.report.across.common import MOST_ROWS, SMALL_PART, between, ids, shown, warning_sections
from onlinetrace.report.answers import efficiency_table
from onlinetrace.report.document import plot_text
from onlinetrace.report.sections import PALETTE, Figure, Section, Table, Trace, figure
from onlinetrace.report.wording.across import program_name, sentence, sentences
from onlinetrace.report.words import UNKNOWN, clipped, code, seconds, short_names, told_apart

_FAIR = {True: "Fair.", False: "Not fair.", None: "It is not known whether this is fair."}
# To be named at the top, a cluster must explain so much of the gap, and take so much of a run.
_PART_OF_THE_GAP, _PART_OF_THE_RUN = 0.1, 0.01
_SLIGHT = 0.05  # a smaller change is not worth a doubt or a sentence


def sections(result: RunComparison) -> list[Section]:
    parts = [] if result.obstacle else [_parts(result), *_functions(result), *_phases(result)]
    return [_verdict(result), *_efficiency(result), *parts, *warning_sections(result.warnings)]


def _verdict(result: RunComparison) -> Section:
    sides = result.a, result.b
    programs = told_apart([program_name(side.program) for side in sides], 80)
    rows = []
    for name, side, program in zip("AB", sides, programs, strict=True):
        repeats = f" (one of {side.repeats}; the time is their mean)" if side.repeats > 1 else ""
        rows.append([name, side.folder + repeats, program, seconds(side.elapsed)])
    lines = (
        [f"{sentence(result.obstacle)} No speed-up can be given."] if result.obstacle else _headline(result)
    )
    return Section("Comparison", list(lines), [Table(["", "folder", "program", "time"], "lllr", rows)])


def _headline(result: RunComparison) -> Iterator[str]:
    yield from [sentence(warning) for warning in result.warnings if warning.code == "unfinished"][:1]
    longer = result.b.elapsed / result.a.elapsed - 1
    took = f"B took {_longer_or_less(longer)} than A"
    if result.different is None:
        took = f"{took}, which may be noise"
    elif not result.different and abs(longer) < _SLIGHT:
        took = f"No difference beyond the noise: {took}"
    elif not result.different:
        took = f"These runs cannot tell: {took}, but noise can explain that"
    interval = f" (95% interval {between(result.interval, '.3f')})" if result.interval else ""
    yield f"{took}. Speed-up {result.speedup:.3f}{interval}."
    yield from _efficiency_change(result)
    yield from _largest_changes(result)
    yield f"{_FAIR[result.fair]} {sentences(result.reason)}"
    if not result.interval:
        yield (
            "The noise between runs is not known, as a machine can be slower for a whole run. For an interval, "
            "compare folders of three or more repeats, or give --history."
        )


def _longer_or_less(change: float) -> str:
    return f"{abs(change):.1%} {'longer' if change > 0 else 'less time'}"


def _efficiency_change(result: RunComparison) -> list[str]:
    """The factor that changed most, if that is worth saying."""
    if not (a := result.a.efficiency) or not (b := result.b.efficiency):
        return []
    factors = {
        "Load balance": (a.load_balance, b.load_balance),
        "Communication efficiency": (a.communication, b.communication),
    }
    changes = [
        (abs(y - x), f"{name} went from {x:.0%} to {y:.0%}.") for name, (x, y) in factors.items() if x and y
    ]
    return [line for change, line in sorted(changes)[-1:] if change >= _SLIGHT]


def _largest_changes(result: RunComparison) -> Iterator[str]:
    least = _PART_OF_THE_GAP * abs(result.b.elapsed - result.a.elapsed)
    for row in result.clusters:
        stands_out = row.different is not False and abs(row.gap) >= least
        if row.a and row.b and row.change and stands_out and _takes(row, result, _PART_OF_THE_RUN):
            name = f"cluster {ids(row.b.ids or row.a.ids)} at {_name_and_place(row)[1]}"
            yield f"The computation that changed most is {name}: it took {_longer_or_less(row.change)}."
            break
    for function in result.functions[:1]:
        if result.different is not False and abs(function.gap) > max(least, function.error):
            change = f"{_signed(function.gap)} on the mean rank"
            yield f"The function that changed most is {code(function.name)}: {change}."


def _efficiency(result: RunComparison) -> list[Section]:
    trees = {"A": result.a.efficiency, "B": result.b.efficiency}
    table = efficiency_table(trees)
    return [Section("Efficiency", tables=[table])] if any(trees.values()) else []


def _takes(row: Difference[Timed], result: RunComparison, share: float = SMALL_PART) -> bool:
    """Whether it has that share of either run."""
    return any(
        part and part.time >= share * side.elapsed for part, side in ((row.a, result.a), (row.b, result.b))
    )


def _times(row: Difference[Timed]) -> list[str]:
    times = [seconds(part.time if part else None) for part in (row.a, row.b)]
    change = "only in A" if not row.b else "only in B" if not row.a else shown(row.change, "+.1%")
    return [*times, _signed(row.gap), change]


def _signed(time: float) -> str:
    time = round(time, 9)
    return ("+" if time > 0 else "") + seconds(time)


def _numbers(row: ClusterDifference | PhaseDifference) -> str:
    """A's ids, and B's if they differ."""
    return " → ".join(dict.fromkeys(ids(part.ids) if part else UNKNOWN for part in (row.a, row.b)))


def _name_and_place(row: ClusterDifference | CallDifference) -> tuple[str, str]:
    if isinstance(row, CallDifference):
        return row.call, short_names(row.code or "")
    return f"cluster {_numbers(row)}", short_names(", ".join(row.code))


def _parts(result: RunComparison) -> Section:
    parts: list[ClusterDifference | CallDifference] = [*result.clusters, *result.calls]
    top = [row for row in largest_first(parts) if _takes(row, result)][:MOST_ROWS]
    rest = result.b.elapsed - result.a.elapsed - sum(row.gap for row in top)
    rows = []
    for row in top:
        interval = row.interval if isinstance(row, ClusterDifference) else None
        rows.append([*_name_and_place(row), *_times(row), between(interval, "+.1%")])
    rows.append(["all else", "", "", "", _signed(rest), "", ""])
    table = Table(["part", "code", "A", "B", "B - A", "change", "interval"], "llrrrrr", rows)
    note = "Times are means over ranks. A cluster's change leaves out start-up and stray bursts where it can."
    return Section("Where the time went", [], [table.without_empty_columns()], [*_plots(top, rest)], [note])


def _plots(rows: list[ClusterDifference | CallDifference], rest: float) -> Iterator[Figure]:
    labels = [plot_text(clipped(" ".join(_name_and_place(row)), 50)) for row in rows]
    steps = Trace(
        type="waterfall",
        orientation="h",
        y=[*labels, "all else", "whole run"],
        x=[*(row.gap for row in rows), rest, 0],
        measure=["relative"] * (len(rows) + 1) + ["total"],
        increasing={"marker": {"color": PALETTE[5]}},
        decreasing={"marker": {"color": PALETTE[2]}},
        totals={"marker": {"color": PALETTE[7]}},
    )
    yield figure([steps], "B - A (s)", "", yaxis={"autorange": "reversed"})
    bars = [
        Trace(type="bar", orientation="h", name=side, y=labels, x=[p.time if p else None for p in parts])
        for side, parts in (("A", [row.a for row in rows]), ("B", [row.b for row in rows]))
    ]
    yield figure(bars, "time on the mean rank (s)", "", yaxis={"autorange": "reversed"})


def _functions(result: RunComparison) -> list[Section]:
    listed = [row for row in result.functions if _takes(row, result)][:MOST_ROWS]
    rows = [[code(row.name), *_times(row), f"±{seconds(row.error)}"] for row in listed]
    table = Table(["function", "A", "B", "B - A", "change", "sampling error"], "lrrrrr", rows)
    return [Section("Functions", tables=[table])] if rows else []


def _phases(result: RunComparison) -> list[Section]:
    rows = [[_numbers(row), code(row.code), *_times(row)] for row in result.phases if _takes(row, result)]
    table = Table(["phase", "code", "A", "B", "B - A", "change"], "llrrrr", rows[:MOST_ROWS])
    return [Section("Phases", tables=[table])] if rows else []
