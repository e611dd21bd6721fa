"""The sections on where time is lost: the breakdown, efficiency, phases, waiting and the critical path."""

from onlinetrace.report import summary
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import UNKNOWN, call_at, code, largest, number, percent, seconds, shortened_note
from onlinetrace.store.layout import Json

_MOST_PHASES = 6
_MOST_WAITS = 5
_MOST_PATHS = 3
_MOST_RECURRING = 3
_MOST_STAGES = 6
_MOST_OF_A_STAGE = 0.8
_TREE = {
    "parallel": "Parallel efficiency",
    "load_balance": "├─ Load balance",
    "communication": "└─ Communication",
    "serialisation": "   ├─ Serialisation",
    "transfer": "   └─ Transfer",
}
_THREAD_TREE = {
    "hybrid": "Over all threads",
    "mpi": "├─ Between ranks",
    "parallel": "└─ OpenMP",
    "serialisation": "   ├─ Serialisation",
    "load_balance": "   ├─ Load balance",
    "scheduling": "   └─ Scheduling",
}
_DEVICE_TREE = {
    "parallel": "Devices computing",
    "load_balance": "├─ Load balance",
    "communication": "├─ Communication",
    "orchestration": "└─ Orchestration",
    "offload": "Hosts outside device calls",
}
# Each part's name and colour: the useful part is cool, the losses are warm, and the rest is grey.
_PARTS = {
    "compute": ("Computing", "#2A9D8F"),
    "io": ("I/O", "#8E6BBF"),
    "imbalance": ("Imbalance and serial work", "#E4572E"),
    "serialisation": ("Serialisation", "#C2417E"),
    "transfer": ("Transfer", "#F2B134"),
    "blocked": ("Blocked", "#9C6B3C"),
    "off_cpu": ("Off the CPU", "#F09CB4"),
    "onlinetrace": ("Tracing", "#7A8594"),
    "unexplained": ("Unexplained", "#C4CAD2"),
}
_SMALLEST_PART = 0.0005
_STATES = {"off_cpu": "off the CPU", "blocked": "blocked", "in_mpi": "in a call"}


def efficiency(report: Json) -> Section | None:
    """The run's tree, and beside it those of its longest stages."""
    whole = report.get("efficiency") or {}
    if whole.get("parallel") is None:
        return None
    notes = ["100% is ideal, and each factor is the product of those under it."]
    if not whole.get("device"):
        notes.append(
            "Unlike in the breakdown, all time between calls counts as useful, "
            "and imbalance that moves from rank to rank counts as serialisation."
        )
    tables = [efficiency_table(_by_stage(report, "efficiency"))]
    if (openmp := whole.get("openmp")) and report["openmp"]["threads"] > 1:
        factors = {"hybrid": whole["hybrid"], "mpi": whole["parallel"], **openmp}
        between = _side_by_side(_TREE | {"parallel": "Between ranks"}, _by_stage(report, "efficiency"))
        tables = [_side_by_side(_THREAD_TREE, {"Run": factors}), between]
    if whole.get("device"):
        tables = [_side_by_side(_DEVICE_TREE, {"Run": whole["device"]})]
    return Section("Efficiency", tables=tables, notes=[" ".join(notes)])


def efficiency_table(trees: dict[str, Json]) -> Table:
    return _side_by_side(_TREE, trees)


def breakdown(report: Json) -> Section | None:
    if not (report.get("breakdown") and report.get("load")):
        return None
    columns = _by_stage(report, "breakdown")
    parts = {
        key: part
        for key, part in _PARTS.items()
        if any(each[key] >= _SMALLEST_PART for each in columns.values())
    }
    table = _side_by_side({key: label for key, (label, _) in parts.items()}, columns)
    table.colours = [colour for _, colour in parts.values()]
    table.shares = [report["breakdown"][key] for key in parts]
    notes = ["Shares of all the ranks' time. Each cause includes the waiting that it causes."]
    notes += _partly_measured(report)
    return Section("Where the time goes", tables=[table], notes=[" ".join(notes)])


def groups(report: Json) -> Section | None:
    if len(found := report.get("groups") or ()) < 2:
        return None
    rows = [
        [
            code(group["ranks"]),
            code(group["program"]),
            group["role"],
            *(percent(group["efficiency"][name]) for name in ("parallel", "load_balance", "communication")),
            number(group["better_size"]),
        ]
        for group in found
    ]
    columns = ["Ranks", "Program", "Role", "Efficiency", "Load balance", "Communication", "Better size"]
    serving = any(group["role"] == "service" for group in found)
    notes = [
        "A service group's idling is no loss, so the run's efficiency and breakdown leave it out."
    ] * serving
    return Section("Groups", tables=[Table(columns, "lllrrrr", rows).without_empty_columns()], notes=notes)


def recurring_sentences(report: Json) -> list[str]:
    return [
        f"Every {each['every']:,} iterations, {code(each['code'])} takes {percent(each['share'])} of the run "
        f"({each['count']:,} times)."
        for each in largest(report.get("recurring") or [], 0, _MOST_RECURRING)
    ]


def _shown_stages(report: Json, field: str) -> list[tuple[int, Json]]:
    """The longest, if the run has several."""
    stages = [(n, stage) for n, stage in summary.main_stages(report) if stage.get(field)]
    longest = sorted(stages, key=lambda item: item[1]["start"] - item[1]["end"])[:_MOST_STAGES]
    return sorted(longest) if len(stages) > 1 else []


def _by_stage(report: Json, field: str) -> dict[str, Json]:
    return {"Run": report[field]} | {f"Stage {n}": stage[field] for n, stage in _shown_stages(report, field)}


def _partly_measured(report: Json) -> list[str]:
    """A window that two stages share counts for neither, and a stage's figures may then be unlike its plot."""
    parts = [
        f"{seconds(stage['load']['elapsed'])} of stage {n}"
        for n, stage in _shown_stages(report, "breakdown")
        if stage.get("load") and stage["load"]["elapsed"] < _MOST_OF_A_STAGE * (stage["end"] - stage["start"])
    ]
    return (
        [f"The stages' figures, here and for efficiency, are from only {', '.join(parts)}."] if parts else []
    )


def _side_by_side(labels: dict[str, str], columns: dict[str, Json]) -> Table:
    rows = [
        [label, *(percent(column.get(key)) for column in columns.values())] for key, label in labels.items()
    ]
    return Table(["", *columns], "l" + "r" * len(columns), rows)


def phases(report: Json) -> Section | None:
    if not (found := report.get("phases")):
        return None
    rows = [
        [
            str(phase["id"]),
            *(percent(phase.get(key)) for key in ("share", "efficiency", "room")),
            number(phase["weight"]),
            seconds(phase["mean_duration"]),
            code(phase["code"]) if phase.get("previous") else call_at(phase),
        ]
        for phase in largest(found, 1, _MOST_PHASES)
    ]
    notes = shortened_note(len(rows), len(found), "phase")
    if (model := report.get("phase_model")) and model.get("modelled") is not None:
        notes.append(
            f"Durations times weights give {seconds(model['modelled'])}, "
            f"and {seconds(model['measured'])} was measured."
        )
        if model.get("from_totals"):
            notes[-1] += f" Phases that no region holds are {percent(model['from_totals'])} of the model."
    columns = ["Phase", "Share", "Efficiency", "Room", "Weight", "Mean", "Code"]
    return Section("Phases", tables=[Table(columns, "lrrrrrl", rows)], notes=notes)


def waiting(report: Json) -> Section | None:
    if not (waits := shown_waits(report)):
        return None
    rows = [
        [
            percent(wait["share"]),
            wait["kind"].replace("_", " "),
            code(wait["ranks"]),
            call_at(wait),
            _cause(wait),
        ]
        for wait in waits
    ]
    table = Table(["Of the run", "Kind", "Ranks", "Wait in", "For"], "rllll", rows)
    note = "Only the largest waits. The rest of the calls' time is smaller waits, transfer, tracing, or unexplained."
    return Section("Waiting", tables=[table], notes=[note])


def shown_waits(report: Json) -> list[Json]:
    return largest(report.get("waiting") or [], 1, _MOST_WAITS)


def _cause(wait: Json) -> str:
    if not (cause := wait.get("cause")):
        return UNKNOWN
    ranks = f"rank{'' if cause['ranks'].isdigit() else 's'} {code(cause['ranks'])}"
    if cause["state"] in _STATES:
        return f"{ranks}, {_STATES[cause['state']]}"
    cluster = f" in cluster {cause['cluster']}" if cause.get("cluster") else ""
    return ranks + cluster + (f" at {code(cause['code'])}" if cause.get("code") else "")


def critical_path(report: Json) -> Section | None:
    rows = [
        [
            str(path["region"]),
            seconds(path["length"]),
            percent(path["compute"]),
            number(path["parallelism"], 1),
            _first_two(
                sorted(path.get("kinds", {}).items(), key=lambda item: -item[1])
                or [(f"cluster {c['id']}", c["share"]) for c in path["clusters"] if c["id"]]
            ),
            _first_two([(f"rank {r['rank']}", r["share"]) for r in path["ranks"]]),
        ]
        for path in shown_paths(report)
    ]
    table = Table(["Region", "Length", "Compute", "Work/span", "Runs through", "On"], "lrrrll", rows)
    return Section("Critical path", tables=[table]) if rows else None


def shown_paths(report: Json) -> list[Json]:
    """Those of the regions that stand for most of the run."""
    coverage = {region["id"]: region.get("coverage") or 0 for region in report["regions"]}
    paths = sorted(report.get("critical_path") or (), key=lambda path: -coverage.get(path["region"], 0))
    return paths[:_MOST_PATHS]


def _first_two(parts: list[tuple[str, float]]) -> str:
    return ", ".join(f"{name} ({share:.0%})" for name, share in parts[:2]) or UNKNOWN


def prediction_sentence(report: Json) -> str | None:
    if not (predicted := report.get("predicted")):
        return None
    return (
        f"Predicted at {seconds(predicted['at'])} from {predicted['base']}: the whole run takes "
        f"{seconds(predicted['time'])}, against {seconds(predicted['base_time'])} there. "
        f"{percent(predicted['scaled'])} of that is scaled, from phases that had not appeared."
    )
