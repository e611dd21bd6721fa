"""The sections on where time is lost: efficiency, groups, phases, waiting and the critical path."""

from collections.abc import Mapping

from onlinetrace.model.findings import CriticalPath, DeviceEfficiency, Efficiency, Wait
from onlinetrace.model.report import Report
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.stages import longest_stages
from onlinetrace.report.wording.ranks import short_list
from onlinetrace.report.words import UNKNOWN, call_at, code, largest, number, percent, seconds, shortened_note
from onlinetrace.store.folder import RunFolder

_MOST_PHASES = 6
_MOST_WAITS = 5
_MOST_PATHS = 3
_MOST_RECURRING = 3
_TREE = {
    "parallel": "Parallel efficiency",
    "load_balance": "├─ Load balance",
    "communication": "└─ Communication",
    "serialisation": "   ├─ Serialisation",
    "transfer": "   └─ Transfer",
}
_DEVICE_TREE = {
    "parallel": "Devices computing",
    "load_balance": "├─ Load balance",
    "communication": "├─ Communication",
    "orchestration": "└─ Orchestration",
    "offload": "Hosts outside device calls",
}
_STATES = {"off_cpu": "off the CPU", "blocked": "blocked", "in_mpi": "in a call"}


def efficiency(folder: RunFolder) -> Section | None:
    """The run's tree, and beside it those of its longest stages."""
    report = folder.report
    if not (run := report.findings.efficiency) or run.parallel is None:
        return None
    note = "100% is ideal, and each factor is the product of those under it."
    if run.device:
        return Section(
            "Efficiency", tables=[efficiency_table({"Run": run.device}, _DEVICE_TREE)], notes=[note]
        )
    note += (
        " Unlike in the breakdown, all time between calls counts as useful, "
        "and imbalance that moves from rank to rank counts as serialisation."
    )
    by_stage = longest_stages(report, lambda stage: stage.efficiency)
    trees = {"Run": run, **{f"Stage {place}": tree for place, tree in by_stage.items()}}
    if not (run.openmp and report.openmp and report.openmp.threads > 1):
        return Section("Efficiency", tables=[efficiency_table(trees)], notes=[note])
    rows = [
        ["Over all threads", percent(run.hybrid)],
        ["├─ Between ranks", percent(run.parallel)],
        ["└─ OpenMP", percent(run.openmp.parallel)],
        ["   ├─ Serialisation", percent(run.openmp.serialisation)],
        ["   ├─ Load balance", percent(run.openmp.load_balance)],
        ["   └─ Scheduling", percent(run.openmp.scheduling)],
    ]
    between_ranks = efficiency_table(trees, _TREE | {"parallel": "Between ranks"})
    return Section("Efficiency", tables=[Table(["", "Run"], "lr", rows), between_ranks], notes=[note])


def efficiency_table(
    trees: Mapping[str, Efficiency | DeviceEfficiency | None], labels: Mapping[str, str] = _TREE
) -> Table:
    """A column for each tree, and a row for each factor that has a label."""
    rows = [
        [label, *(percent(getattr(tree, factor) if tree else None) for tree in trees.values())]
        for factor, label in labels.items()
    ]
    return Table(["", *trees], "l" + "r" * len(trees), rows)


def groups(folder: RunFolder) -> Section | None:
    if len(all_groups := folder.report.findings.groups) < 2:
        return None
    rows = [
        [
            code(short_list(group.ranks, group.size)),
            code(group.program),
            group.role,
            percent(group.efficiency.parallel),
            percent(group.efficiency.load_balance),
            percent(group.efficiency.communication),
            number(group.better_size),
        ]
        for group in all_groups
    ]
    columns = ["Ranks", "Program", "Role", "Efficiency", "Load balance", "Communication", "Better size"]
    notes = []
    if any(group.role == "service" for group in all_groups):
        notes.append(
            "A service group's idling is no loss, so the run's efficiency and breakdown leave it out."
        )
    return Section("Groups", tables=[Table(columns, "lllrrrr", rows).without_empty_columns()], notes=notes)


def recurring_sentences(report: Report) -> list[str]:
    return [
        f"Every {work.every:,} steps, {code(work.function or work.code)} takes {percent(work.share)} of the run "
        f"({work.count:,} times)."
        for work in largest(report.recurring, 0, _MOST_RECURRING)
    ]


def phases(folder: RunFolder) -> Section | None:
    findings = folder.report.findings
    if not findings.phases:
        return None
    rows = [
        [
            str(phase.id),
            *map(percent, (phase.share, phase.efficiency, phase.room)),
            number(phase.weight),
            seconds(phase.mean_duration),
            call_at(phase.call, phase.code) if phase.previous is None else code(phase.code),
        ]
        for phase in largest(findings.phases, 1, _MOST_PHASES)
    ]
    notes = shortened_note(len(rows), len(findings.phases), "phase")
    if model := findings.phase_model:
        notes.append(
            f"Timed in the kept regions, the phases add up to {seconds(model.modelled)}. "
            f"The run took {seconds(model.measured)}."
        )
        if model.from_totals:
            notes[-1] += f" Phases that no region holds are {percent(model.from_totals)} of that sum."
    columns = ["Phase", "Share", "Efficiency", "Room", "Weight", "Mean", "Code"]
    return Section("Phases", tables=[Table(columns, "lrrrrrl", rows)], notes=notes)


def waiting(folder: RunFolder) -> Section | None:
    if not (waits := shown_waits(folder.report)):
        return None
    rows = [
        [
            percent(wait.share),
            wait.kind.replace("_", " "),
            code(short_list(wait.ranks, wait.count)),
            call_at(wait.call, wait.code),
            _cause(wait),
        ]
        for wait in waits
    ]
    table = Table(["Of the run", "Kind", "Ranks", "Wait in", "For"], "rllll", rows)
    note = "Only the largest waits. The rest of the calls' time is smaller waits, transfer, tracing, or unexplained."
    return Section("Waiting", tables=[table], notes=[note])


def shown_waits(report: Report) -> list[Wait]:
    return largest(report.findings.waiting, 1, _MOST_WAITS)


def _cause(wait: Wait) -> str:
    if not (cause := wait.cause):
        return UNKNOWN
    ranks = f"rank{'' if cause.ranks.isdigit() else 's'} {code(short_list(cause.ranks, cause.count))}"
    if cause.state in _STATES:
        return f"{ranks}, {_STATES[cause.state]}"
    cluster = f" in cluster {cause.cluster}" if cause.cluster else ""
    return ranks + cluster + (f" at {code(cause.code)}" if cause.code else "")


def critical_path(folder: RunFolder) -> Section | None:
    rows = [
        [
            str(path.region),
            seconds(path.length),
            percent(path.compute),
            number(path.parallelism, 1),
            _first_two(
                sorted(path.kinds.items(), key=lambda item: -item[1])
                if path.kinds
                else [(f"cluster {cluster.id}", cluster.share) for cluster in path.clusters if cluster.id]
            ),
            _first_two([(f"rank {part.rank}", part.share) for part in path.ranks]),
        ]
        for path in shown_paths(folder.report)
    ]
    table = Table(["Region", "Length", "Compute", "Work/span", "Runs through", "On"], "lrrrll", rows)
    return Section("Critical path", tables=[table]) if rows else None


def shown_paths(report: Report) -> list[CriticalPath]:
    """Those of the regions that stand for most of the run."""
    coverage = {region.id: region.coverage or 0 for region in report.regions}
    return sorted(report.findings.critical_path, key=lambda path: -coverage.get(path.region, 0))[:_MOST_PATHS]


def _first_two(parts: list[tuple[str, float]]) -> str:
    return ", ".join(f"{name} ({share:.0%})" for name, share in parts[:2]) or UNKNOWN


def prediction_sentence(report: Report) -> str | None:
    if not (predicted := report.findings.predicted):
        return None
    return (
        f"Predicted at {seconds(predicted.at)} from {predicted.base}: the whole run takes "
        f"{seconds(predicted.time)}, against {seconds(predicted.base_time)} there. "
        f"{percent(predicted.scaled)} of that is scaled, from phases that had not appeared."
    )
