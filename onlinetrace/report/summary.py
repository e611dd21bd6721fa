"""The few lines that a job prints on its standard error. The front-end imports this, so it stays light."""

from pathlib import Path

from onlinetrace.ranges import format_ranks, parse_ranks
from onlinetrace.report import words
from onlinetrace.store import layout
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_MOST_WARNINGS = 3
_RANKS_TO_MAIL = 8
_REDUCED = {"fewer_ranks": "not all ranks fit the budget", "part_of_iteration": "less than one iteration"}


def region_line(region: Json) -> str:
    """The line for a region that has just been kept."""
    facts = [words.span(region["start"], region["end"])]
    if region.get("iterations"):
        facts.append(several(region["iterations"], "iteration"))
    facts += [several(region["ranks"], "rank"), words.size(region["bytes"])]
    if region_error(region) is not None:
        facts.append(f"error {words.points(region['error'])}")
    return "; ".join(
        [f"kept region {region['id']} ({region_kind(region)}): {', '.join(facts)}", *region_remarks(region)]
    )


def region_kind(region: Json) -> str:
    if region["kind"] == "representative" and region.get("behaviour") is not None:
        return f"behaviour {region['behaviour']}"
    return str(region["kind"])


def region_error(region: Json) -> float | None:
    """An outlier is kept because it is unlike its stage, so that is not shown as an error."""
    return None if region["kind"] == "outlier" else region.get("error")


def region_remarks(region: Json) -> list[str]:
    """Whatever makes a region less, or more, than its figures suggest."""
    remarks = [_REDUCED.get(reason, reason) for reason in region.get("reduced") or ()]
    if region["kind"] == "representative" and not region["stable"]:
        remarks.append("the run had not settled")
    if outlier := region.get("outlier"):
        place = f" at {outlier['code']}" if outlier.get("code") else ""
        cause = "off the CPU" if outlier.get("off_cpu") else f"late{place}"
        late = "" if outlier.get("rank") is None else f", rank {outlier['rank']} was {cause}"
        took, typical = words.seconds(outlier["duration"]), words.seconds(outlier["typical"])
        remarks.append(f"an iteration took {took} instead of {typical}{late}")
    return remarks


def closing_lines(report: Json, path: Path) -> list[str]:
    """The summary at the end of a job."""
    regions = report["regions"]
    kept = f"{several(len(regions), 'region')} in {words.size(sum(r['bytes'] for r in regions))}"
    lines = [f"{state_line(report)}; kept {kept if regions else 'no region'}", verdict_sentence(report)]
    if change := change_sentence(report):
        lines.append(change)
    warnings = report["warnings"]
    lines += [f"warning: {warning['message']}" for warning in warnings[:_MOST_WARNINGS]]
    if len(warnings) > _MOST_WARNINGS:
        lines.append(f"the report has {several(len(warnings) - _MOST_WARNINGS, 'more warning')}")
    lines.append(f"next: onlinetrace report {words.shell_path(path)}   (or open {path / layout.PAGE})")
    if regions:
        lines.append(f"to share: {export_command(report, path)}")
    return lines


def state_line(report: Json) -> str:
    state = {"running": "running for", "finished": "finished in", "interrupted": "interrupted after"}
    place = several(report["ranks"], "rank")
    if report.get("hosts"):
        place += f" on {several(report['hosts'], 'host')}"
    if report.get("missing_ranks"):
        place += f" ({report['missing_ranks']:,} missing)"
    return f"{state[report['state']]} {words.seconds(report['elapsed'])}, {place}"


def verdict_sentence(report: Json) -> str:
    """The analysis's verdict or, where there is none, what the exact totals show."""
    if sentence := (report.get("verdict") or {}).get("sentence"):
        return str(sentence)
    total = total_time(report)
    if not total or not report["calls"]:
        return "No MPI call has been measured" + (" yet." if report["state"] == "running" else ".")
    name, call = max(report["calls"].items(), key=lambda item: item[1]["time"])
    in_mpi = sum(call["time"] for call in report["calls"].values())
    return (
        f"The ranks spend {words.percent(in_mpi / total)} of their time in MPI, "
        f"and {words.percent(call['time'] / total)} in {name}."
    )


def change_sentence(report: Json) -> str | None:
    """Whether the run changes over time; None until a stage has settled."""
    main = [stage for _, stage in main_stages(report)]
    behaviours = {stage["behaviour"] for stage in main}
    if not main:
        return None
    if len(behaviours) == 1:
        speed = any(stage.get("speed_only") for stage in main)
        return "The run has one behaviour" + ("; only its speed changes." if speed else ".")
    order = words.clipped(" ".join(str(stage["behaviour"]) for stage in main), 60)
    return f"The run changes: {len(main)} stages with {len(behaviours)} behaviours, in the order {order}."


def total_time(report: Json) -> float:
    """The time of all ranks and threads, in calls and between them."""
    return float((report.get("compute_time") or 0) + sum(call["time"] for call in report["calls"].values()))


def export_command(report: Json, path: Path) -> str:
    """One that makes a trace small enough to mail. Of a large job, that is a few ranks."""
    main = max(report["regions"], key=lambda region: region.get("coverage") or 0)
    kept = parse_ranks(main["rank_list"]) if main["ranks"] > _RANKS_TO_MAIL else []
    ranks = f" --ranks {format_ranks(kept[:_RANKS_TO_MAIL])}" if kept else ""
    output = words.shell_path(f"{path.absolute().name}-paraver")
    options = f"--format paraver --output {output}{ranks} --budget 200kB"
    return f"onlinetrace export {words.shell_path(path)} {options}"


def main_stages(report: Json) -> list[tuple[int, Json]]:
    """The stages between start-up and shut-down, with the numbers that the report calls them by."""
    return list(enumerate((s for s in report["stages"] if s.get("role", "main") == "main"), start=1))
