"""The few lines that a job prints on its standard error. The front-end imports this, so it stays light."""

import shlex
from pathlib import Path, PurePath

from onlinetrace.model.measured import Measured, Stage
from onlinetrace.model.regions import Outlier, Region, SlowIteration
from onlinetrace.model.report import Report
from onlinetrace.ranges import format_ranks, parse_ranks
from onlinetrace.report import ending, words
from onlinetrace.report.warning_order import is_about_the_trace
from onlinetrace.report.wording import endings
from onlinetrace.report.wording.endings import age_clause
from onlinetrace.report.wording.verdict import advice_sentence
from onlinetrace.store import layout
from onlinetrace.units import several

_MOST_WARNINGS = 3
_RANKS_TO_MAIL = 8
_ARCHIVE = ".tar.gz"
_STREAMS = {"io": "file accesses"}
_REDUCED = {"fewer_ranks": "not all ranks fit the budget", "part_of_iteration": "less than one iteration"}
_OBSTACLES = {
    "budget": " It is not kept: raise --budget.",
    "overhead": " It is not kept: raise --overhead.",
    "overwritten": " It is not kept: raise site.memory_per_rank.",
    "error": " It could not be kept.",
}
_BRIEFEST_STAGE = 3  # seconds that it may take to notice a change and confirm a stage
# Seconds. A busy machine causes shorter ones all the time, so only the report lists those.
_NOTABLE_DELAY = 0.1


def region_line(region: Region) -> str:
    """The line for a region that has just been kept."""
    facts = [words.span(region.start, region.end)]
    if region.iterations:
        facts.append(several(region.iterations, "iteration"))
    facts += [several(region.ranks, "rank"), words.size(region.bytes)]
    if region_error(region) is not None:
        facts.append(f"error {words.points(region.error)}")
    return "; ".join(
        [f"kept region {region.id} ({region_kind(region)}): {', '.join(facts)}", *region_remarks(region)]
    )


def region_kind(region: Region) -> str:
    if region.kind == "representative" and region.behaviour is not None:
        return f"behaviour {region.behaviour}"
    return region.kind


def region_error(region: Region) -> float | None:
    """An outlier is kept because it is unlike its stage, so that is not shown as an error."""
    return None if region.kind == "outlier" else region.error


def region_remarks(region: Region) -> list[str]:
    """Whatever makes a region less, or more, than its figures suggest."""
    remarks = [_REDUCED.get(reason, reason) for reason in region.reduced]
    if lacking := region.lacking:
        remarks.append(
            f"some of its {' and '.join(_STREAMS.get(kind, kind) for kind in lacking)} may be lacking"
        )
    if region.kind == "representative" and not region.stable:
        remarks.append("the run had not settled")
    if outlier := region.outlier:
        remarks.append(f"an iteration {_slowness(outlier)}")
    return remarks


def slow_iteration_sentence(slow: SlowIteration, regions: list[Region]) -> str:
    """For an entry of the report's `slow_iterations`. An archive may have left its region out."""
    is_kept = any(region.id == slow.region for region in regions)
    fate = f" Region {slow.region} has it." if is_kept else _OBSTACLES.get(slow.obstacle or "", "")
    return f"At {words.seconds(slow.start)}, an iteration {_slowness(slow)}.{fate}"


def _slowness(slow: Outlier) -> str:
    place = f" at {slow.code}" if slow.code else ""
    cause = "off the CPU" if slow.off_cpu else f"late{place}"
    late = "" if slow.rank is None else f", rank {slow.rank} was {cause}"
    return f"took {words.seconds(slow.duration)} instead of {words.seconds(slow.typical)}{late}"


def closing_lines(report: Report, path: Path) -> list[str]:
    """The summary at the end of a job."""
    regions = report.regions
    kept = f"{several(len(regions), 'region')} in {words.size(sum(region.bytes for region in regions))}"
    state = f"{state_line(report)}; kept {kept if regions else 'no region'}"
    if report.bad_ending:
        lines = [
            *endings.sentences(report),
            state,
            *filter(None, [advice_sentence(report)]),
        ]
    else:
        lines = [
            state,
            verdict_sentence(report),
            *filter(None, [change_sentence(report), gap_sentence(report)]),
        ]
        worst = report.slow_iterations[:1]
        lines += [slow_iteration_sentence(slow, regions) for slow in worst if slow.excess >= _NOTABLE_DELAY]
    warnings = [
        said for said in ending.other_warnings(report) if not (report.bad_ending and is_about_the_trace(said))
    ]
    lines += [f"warning: {warning.message}" for warning in warnings[:_MOST_WARNINGS]]
    if len(warnings) > _MOST_WARNINGS:
        lines.append(f"the report has {several(len(warnings) - _MOST_WARNINGS, 'more warning')}")
    page = f"   (or open {path / layout.PAGE})" if (path / layout.PAGE).exists() else ""
    lines.append(f"next: onlinetrace report {words.shell_path(path)}{page}")
    lines.append(f"to share: {share_command(path)}")
    return lines


def lines_without_folder(report: Report, path: Path) -> list[str]:
    gone = f"this job has no report, since its run folder {path} was removed or moved while it ran"
    return [state_line(report), gone]


def state_line(report: Measured, with_age: bool = True) -> str:
    state = {"running": "running for", "finished": "finished in", "interrupted": "interrupted after"}[
        report.state
    ]
    return f"{state} {words.seconds(report.elapsed)}, {size_words(report)}{age_clause(report) * with_age}"


def size_words(report: Measured) -> str:
    hosts = f" on {several(report.hosts, 'host')}" if report.hosts else ""
    missing = f" ({report.missing_ranks:,} missing)" if report.missing_ranks else ""
    return several(report.ranks, "rank") + hosts + missing


def verdict_sentence(report: Report) -> str:
    """The analysis's verdict or, where there is none, what the exact totals show. A bad ending overrules both."""
    if report.bad_ending and (bad := endings.sentences(report)):
        return bad[0]
    if (verdict := report.findings.verdict) and verdict.sentence:
        return verdict.sentence
    total = total_time(report)
    if not total or not report.calls:
        return "No call has been measured" + (" yet." if report.state == "running" else ".")
    name, call = max(report.calls.items(), key=lambda item: item[1].time)
    return (
        f"The ranks spend {words.percent(call_time(report) / total)} of their time in {calls_name(report)}, "
        f"and {words.percent(call.time / total)} in {name}."
    )


def change_sentence(report: Report) -> str | None:
    """Whether the run changes over time; None until a stage has settled."""
    main = [stage for _, stage in main_stages(report)]
    behaviours = {stage.behaviour for stage in main}
    if not main:
        return None
    drift = _largest_drift(report)
    if len(behaviours) == 1:
        speed = any(stage.speed_only for stage in main)
        partly = report.warning("low_coverage")
        return f"{'The steady part of the run' if partly else 'The run'} does the same throughout" + (
            f"; {drift}." if drift else "; only its speed changes." if speed else "."
        )
    order = words.clipped(" ".join(str(stage.behaviour) for stage in main), 60)
    change = f"The run changes: {len(main)} stages with {len(behaviours)} behaviours, in the order {order}"
    return f"{change}; {drift}." if drift else f"{change}."


def gap_sentence(report: Measured) -> str | None:
    """If the overhead limit may have hidden a stage."""
    stages = report.stages
    if not stages or "short_windows" not in report.overhead.skipped:
        return None
    starts = [*(stage.start for stage in stages[1:]), report.elapsed]
    gaps = ((stage.end, start) for stage, start in zip(stages, starts, strict=True))
    start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
    if end - start < _BRIEFEST_STAGE:
        return None
    return (
        f"No stage was found in {words.span(start, end)}. If there is one, a higher --overhead may show it."
    )


def _largest_drift(report: Measured) -> str | None:
    stages = main_stages(report)
    drifts = [(number, stage.drift.first, stage.drift.last) for number, stage in stages if stage.drift]
    if not drifts:
        return None
    number, first, last = min(drifts, key=lambda drift: min(drift[1:]) / max(drift[1:]))
    where = f"in stage {number}, " if len(stages) > 1 else ""
    way = "grows" if last > first else "shrinks"
    return f"{where}an iteration {way} from {words.seconds(first)} to {words.seconds(last)}"


def slowdown_sentence(report: Report) -> str | None:
    if (slowdown := report.overhead.slowdown) is None:
        return None
    estimate, share = words.percent(slowdown), (report.findings.breakdown or {}).get("onlinetrace")
    taken = (
        f", and took {words.percent(share)} of the ranks' time"
        if share and words.percent(share) != estimate
        else ""
    )
    return (
        f"Tracing lengthened the run by an estimated {estimate}{taken}. That is not the application's loss."
    )


def calls_name(report: Measured) -> str:
    """What ranks are in when they are not computing. A job need not have MPI."""
    return "MPI" if report.job.mpi else "calls"


def call_time(report: Measured) -> float:
    return sum(call.time for call in report.calls.values())


def total_time(report: Measured) -> float:
    """What a share of the run is a share of: all the ranks' time, or more if several threads make calls."""
    whole = report.counted_ranks * report.load.elapsed if report.load else 0
    return max(whole, (report.compute_time or 0) + call_time(report))


def command_line(report: Measured) -> str:
    """Without the folders of absolute paths, which would crowd out the rest."""
    shown = [PurePath(word).name if word.startswith("/") else word for word in report.job.command]
    return words.clipped(shlex.join(shown), 160)


def output_name(path: Path, suffix: str) -> str:
    """For what a command makes of that folder or archive."""
    return words.shell_path(path.absolute().name.removesuffix(_ARCHIVE) + suffix)


def page_command(folder: Path) -> str:
    return f"onlinetrace report {words.shell_path(folder)} --html {output_name(folder, '.html')}"


def share_command(path: Path) -> str:
    return f"onlinetrace share {words.shell_path(path)} --output {output_name(path, _ARCHIVE)}"


def export_command(report: Measured, path: Path) -> str:
    """One that makes a trace small enough to mail. Of a large job, that is a few ranks."""
    longest = max(report.regions, key=lambda region: region.coverage or 0)
    kept = parse_ranks(longest.rank_list) if longest.ranks > _RANKS_TO_MAIL else []
    ranks = f" --ranks {format_ranks(kept[:_RANKS_TO_MAIL])}" if kept else ""
    output = output_name(path, "-paraver")
    options = f"--format paraver --output {output}{ranks} --budget 200kB"
    return f"onlinetrace export {words.shell_path(path)} {options}"


def main_stages(report: Measured) -> list[tuple[int, Stage]]:
    """The stages between start-up and shut-down, with the numbers that the report calls them by."""
    return list(enumerate((stage for stage in report.stages if stage.role == "main"), start=1))
