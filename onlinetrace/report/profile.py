"""The sections on what ran and what was kept: clusters, calls, regions, and what that cost."""

from onlinetrace.report import summary
from onlinetrace.report.answers import shown_waits
from onlinetrace.report.sections import Section, Table, cluster_colours
from onlinetrace.report.words import (
    UNKNOWN,
    code,
    largest,
    number,
    percent,
    percent_of,
    points,
    seconds,
    shortened_note,
    size,
    span,
)
from onlinetrace.store.folder import RunFolder

_MOST_CLUSTERS = 10
_LEAST_OF_MANY_CLUSTERS = 5  # that are shown, however small
_MOST_CALLS = 6
# What the overhead limit can make us leave out, as `overhead.skipped` names it.
SKIPPED = {
    "short_windows": "some windows, so a brief stage may have been missed",
    "bursts": "some bursts, so the clusters' counts and shares are estimates from a sample",
    "iterations": "some iterations, so their times are from the end of each window",
    "outliers": "some slow iterations",
    "better_regions": "a search for a closer region",
    "functions": "the names of the latest samples, until a later report",
    "replays": "replays, until the job ends or `onlinetrace report` is run",
}


def clusters(folder: RunFolder) -> Section | None:
    """The largest, and any that others wait for: one rank's cluster has a tiny share of a large job."""
    report = folder.report
    least = _MOST_CLUSTERS if len(report.clusters) <= _MOST_CLUSTERS else _LEAST_OF_MANY_CLUSTERS
    named = {cluster.id for cluster in largest(report.clusters, least, _MOST_CLUSTERS)}
    named |= {wait.cause.cluster for wait in shown_waits(report) if wait.cause and wait.cause.cluster}
    if not (shown := [cluster for cluster in report.clusters if cluster.id in named]):
        return None
    colours = cluster_colours(report.clusters)
    rows = [
        [
            str(cluster.id),
            percent(cluster.share),
            number(cluster.count),
            seconds(cluster.mean_duration),
            number(cluster.ipc, 2),
            number(cluster.mips),
            number(cluster.misses_per_kinstr, 2),
            f"{size(cluster.memory_bandwidth)}/s" if cluster.memory_bandwidth is not None else UNKNOWN,
            code(cluster.main_function),
            code(cluster.code),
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
    table = Table(columns, "lrrrrrrrll", rows, [colours[cluster.id] for cluster in shown])
    notes = shortened_note(len(shown), len(report.clusters), "cluster", "main ones")
    return Section("Clusters", tables=[table.without_empty_columns()], notes=notes)


def calls(folder: RunFolder) -> Section | None:
    report = folder.report
    if not report.calls:
        return None
    total = summary.total_time(report) if report.compute_time is not None else 0
    shown = sorted(report.calls.items(), key=lambda item: -item[1].time)[:_MOST_CALLS]
    rows = [
        [
            name,
            percent_of(call.time, total),
            number(call.count),
            seconds(call.time),
            size(call.bytes_sent),
        ]
        for name, call in shown
    ]
    shares = [call.time / total for _, call in shown] if total else []
    # An import may also have a host's waits for its devices.
    is_mpi = report.job.mpi and not (report.source and any(name[:4] != "MPI_" for name in report.calls))
    table = Table(["Call", "Of the run", "Count", "Time", "Sent"], "lrrrr", rows, shares=shares)
    return Section(
        "MPI calls, over all ranks" if is_mpi else "Calls, over all ranks",
        tables=[table],
        notes=shortened_note(len(rows), len(report.calls), "call"),
    )


def regions(folder: RunFolder) -> Section:
    report = folder.report
    kept = sorted(report.regions, key=lambda region: region.start)
    rows = [
        [
            str(region.id),
            summary.region_kind(region),
            span(region.start, region.end),
            number(region.ranks),
            number(region.iterations),
            size(region.bytes),
            percent(region.coverage),
            points(summary.region_error(region)),
        ]
        for region in kept
    ]
    columns = ["Region", "Kind", "When", "Ranks", "Iterations", "Size", "Stands for", "Error"]
    lines = [] if kept else ["No region has been kept" + (" yet." if report.state == "running" else ".")]
    notes = [
        f"Region {region.id}: {'; '.join(said)}."
        for region in kept
        if (said := summary.region_remarks(region)) and not report.is_one_burst
    ]
    if kept and report.budget:
        notes.append(f"The trace takes {size(report.trace_bytes)} of its budget of {size(report.budget)}.")
    return Section(
        "What was kept", lines, [Table(columns, "lllrrrrr", rows).without_empty_columns()], notes=notes
    )


def overhead(folder: RunFolder) -> Section | None:
    cost = folder.report.overhead
    lines = []
    if cost.recorder_time is not None:
        lines.append(
            f"Tracing cost about {seconds(cost.recorder_time)} in all ranks together, "
            f"{seconds(cost.helper_cpu_time)} of CPU beside them, "
            f"and {size(cost.memory_per_host)} a host."
        )
    if skipped := cost.skipped:
        lines += [
            "Left out, to stay within the limit:",
            *(f"- {SKIPPED.get(name, name)}" for name in skipped),
        ]
    notes = []
    if cost.limit and cost.taken is not None and cost.allowed is not None:
        notes.append(
            f"It took an estimated {seconds(cost.taken)} from the run, without the fixed cost of each call. "
            f"The limit (--overhead {100 * cost.limit:g}%) allowed {seconds(cost.allowed)}."
        )
    elif cost.limit:
        notes.append(
            f"The limit (--overhead) is {100 * cost.limit:g}% of the run, and an allowance for starting."
        )
    return Section("What tracing cost", lines, notes=notes) if lines else None
