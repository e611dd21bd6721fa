"""The sections on what ran and what was kept: clusters, calls, regions, and what that cost."""

from onlinetrace.model.old_report import SKIPPED, main_function
from onlinetrace.report import summary
from onlinetrace.report.answers import shown_waits
from onlinetrace.report.sections import Section, Table, cluster_colours
from onlinetrace.report.words import (
    UNKNOWN,
    code,
    largest,
    number,
    percent,
    points,
    seconds,
    shortened_note,
    size,
    span,
)
from onlinetrace.store.layout import Json

_MOST_CLUSTERS = 10
_MOST_CALLS = 6


def clusters(report: Json) -> Section | None:
    """The largest, and any that others wait for: one rank's cluster has a tiny share of a large job."""
    least = _MOST_CLUSTERS if len(report["clusters"]) <= _MOST_CLUSTERS else 5
    named = {cluster["id"] for cluster in largest(report["clusters"], least, _MOST_CLUSTERS)}
    named |= {(wait.get("cause") or {}).get("cluster") for wait in shown_waits(report)}
    if not (shown := [cluster for cluster in report["clusters"] if cluster["id"] in named]):
        return None
    colours = cluster_colours(report["clusters"])
    rows = [
        [
            str(cluster["id"]),
            percent(cluster["share"]),
            number(cluster["count"]),
            seconds(cluster["mean_duration"]),
            number(cluster.get("ipc"), 2),
            number(cluster.get("mips")),
            number(cluster.get("misses_per_kinstr"), 2),
            f"{size(cluster['memory_bandwidth'])}/s"
            if cluster.get("memory_bandwidth") is not None
            else UNKNOWN,
            code(main_function(cluster)),
            code(cluster["code"]),
        ]
        for cluster in shown
    ]
    columns = [
        "Cluster",
        "Of compute",
        "Bursts",
        "Mean",
        "IPC",
        "MIPS",
        "Misses/kinstr",
        "Memory",
        "Function",
        "Code",
    ]
    table = Table(columns, "lrrrrrrrll", rows, [colours[cluster["id"]] for cluster in shown])
    notes = shortened_note(len(shown), len(report["clusters"]), "cluster", "main ones")
    return Section("Clusters", tables=[table.without_empty_columns()], notes=notes)


def calls(report: Json) -> Section | None:
    if not report["calls"]:
        return None
    total = summary.total_time(report) if report.get("compute_time") is not None else 0
    shown = sorted(report["calls"].items(), key=lambda item: -item[1]["time"])[:_MOST_CALLS]
    rows = [
        [
            name,
            percent(call["time"] / total if total else None),
            number(call["count"]),
            seconds(call["time"]),
            size(call["bytes_sent"]),
        ]
        for name, call in shown
    ]
    shares = [call["time"] / total for _, call in shown] if total else []
    # An import may also have a host's waits for its devices.
    is_mpi = report["job"].get("mpi") and not (
        report.get("source") and any(name[:4] != "MPI_" for name in report["calls"])
    )
    table = Table(["Call", "Of the run", "Count", "Time", "Sent"], "lrrrr", rows, shares=shares)
    return Section(
        "MPI calls, over all ranks" if is_mpi else "Calls, over all ranks",
        tables=[table],
        notes=shortened_note(len(rows), len(report["calls"]), "call"),
    )


def regions(report: Json) -> Section:
    kept = sorted(report["regions"], key=lambda region: region["start"])
    rows = [
        [
            str(region["id"]),
            summary.region_kind(region),
            span(region["start"], region["end"]),
            number(region["ranks"]),
            number(region.get("iterations")),
            size(region["bytes"]),
            percent(region.get("coverage")),
            points(summary.region_error(region)),
        ]
        for region in kept
    ]
    columns = ["Region", "Kind", "When", "Ranks", "Iterations", "Size", "Stands for", "Error"]
    lines = [] if kept else ["No region has been kept" + (" yet." if report["state"] == "running" else ".")]
    notes = [f"Region {r['id']}: {'; '.join(said)}." for r in kept if (said := summary.region_remarks(r))]
    if kept and report.get("budget"):
        notes.append(
            f"The trace takes {size(report.get('trace_bytes'))} of its budget of {size(report['budget'])}."
        )
    return Section(
        "What was kept", lines, [Table(columns, "lllrrrrr", rows).without_empty_columns()], notes=notes
    )


def overhead(report: Json) -> Section | None:
    cost = report.get("overhead") or {}
    lines = []
    if cost.get("recorder_time") is not None:
        lines.append(
            f"Tracing cost about {seconds(cost['recorder_time'])} in all ranks together, "
            f"{seconds(cost['helper_cpu_time'])} of CPU beside them, "
            f"and {size(cost['memory_per_host'])} a host."
        )
    if skipped := cost.get("skipped"):
        lines += [
            "Left out, to stay within the limit:",
            *(f"- {SKIPPED.get(name, name)}" for name in skipped),
        ]
    notes = []
    if limit := cost.get("limit"):
        notes.append(
            f"The limit (--overhead) is {100 * limit:g}% of the run, beyond an allowance for starting."
        )
    return Section("What tracing cost", lines, notes=notes) if lines else None
