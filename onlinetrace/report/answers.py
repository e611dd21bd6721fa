"""The sections on where time is lost: efficiency, phases, waiting and the critical path."""

from onlinetrace.report import summary
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import UNKNOWN, code, largest, number, percent, seconds, shortened_note
from onlinetrace.store.layout import Json

_MOST_PHASES = 6
_MOST_WAITS = 5
_MOST_PATHS = 3
_MOST_STAGES = 6
_TREE = {
    "parallel": "Parallel efficiency",
    "load_balance": "├─ Load balance",
    "communication": "└─ Communication",
    "serialisation": "   ├─ Serialisation",
    "transfer": "   └─ Transfer",
}
_STATES = {"off_cpu": "off the CPU", "blocked": "blocked", "in_mpi": "in MPI"}


def efficiency(report: Json) -> Section | None:
    """The run's tree, and beside it those of its longest stages."""
    whole = report.get("efficiency") or {}
    if whole.get("parallel") is None:
        return None
    stages = [(n, stage) for n, stage in summary.main_stages(report) if stage.get("efficiency")]
    longest = sorted(stages, key=lambda item: item[1]["start"] - item[1]["end"])[:_MOST_STAGES]
    trees = {"Run": whole}
    if len(stages) > 1:
        trees |= {f"Stage {n}": stage["efficiency"] for n, stage in sorted(longest)}
    rows = [[label, *(percent(tree.get(key)) for tree in trees.values())] for key, label in _TREE.items()]
    notes = ["Each factor is the product of those under it."]
    if whole.get("off_cpu") is not None:
        notes.append(f"Ranks were off the CPU for {percent(whole['off_cpu'])} of their burst time.")
    return Section(
        "Efficiency", tables=[Table(["", *trees], "l" + "r" * len(trees), rows)], notes=[" ".join(notes)]
    )


def phases(report: Json) -> Section | None:
    if not (found := report.get("phases")):
        return None
    rows = [
        [
            str(phase["id"]),
            *(percent(phase.get(key)) for key in ("share", "efficiency", "room")),
            number(phase["weight"]),
            seconds(phase["mean_duration"]),
            code(phase["code"]) if phase.get("previous") else _call_at(phase),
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


def _call_at(place: Json) -> str:
    return code(" at ".join(filter(None, [place.get("call"), place.get("code")])))


def waiting(report: Json) -> Section | None:
    rows = [
        [
            percent(wait["share"]),
            wait["kind"].replace("_", " "),
            code(wait["ranks"]),
            _call_at(wait),
            _cause(wait),
        ]
        for wait in shown_waits(report)
    ]
    table = Table(["Of the run", "Kind", "Ranks", "Wait in", "For"], "rllll", rows)
    return Section("Waiting", tables=[table]) if rows else None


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
            _first_two([(f"cluster {c['id']}", c["share"]) for c in path["clusters"] if c["id"]]),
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
