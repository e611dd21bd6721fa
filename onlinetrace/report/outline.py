"""The sections of a run's report, in the order in which it is read."""

import json
import shlex
from pathlib import Path

from onlinetrace.errors import trusting_fields
from onlinetrace.report import answers, code, devices, ending, profile, summary, words
from onlinetrace.report.sections import Section
from onlinetrace.report.stages import stages
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several

_FUNCTIONS_TO_NAME = 3  # if one of the largest is only an address, debug files are worth finding


def outline(folder: RunFolder, page: Path | None = None) -> dict[str, Section]:
    """By key. A section with nothing to say is left out. `page` is where the plots are, if not in the folder."""
    report = folder.report
    with trusting_fields(folder.path / layout.REPORT):
        bad = ending.section(report)
        sections = {
            "ending": bad,
            "verdict": _verdict(
                report, [] if bad else [summary.verdict_sentence(report), *_findings(report)]
            ),
            "breakdown": answers.breakdown(report),
            "efficiency": answers.efficiency(report),
            "groups": answers.groups(report),
            "parallel_regions": code.parallel_regions(report),
            "steps": devices.steps(report),
            "kernels": devices.kernels(report),
            "collectives": devices.collectives(report),
            "functions": code.functions(report),
            "marks": code.marks(report),
            "io": code.io(report),
            "phases": answers.phases(report),
            "clusters": profile.clusters(report),
            "calls": profile.calls(report),
            "waiting": answers.waiting(report),
            "critical_path": answers.critical_path(report),
            "stages": stages(folder),
            "earlier": Section("The run until then", lines) if bad and (lines := _findings(report)) else None,
            "regions": profile.regions(report),
            "overhead": profile.overhead(report),
            "analyses": _analyses(report),
            "warnings": _warnings(report),
            "next": _next(folder, page),
        }
    return {
        key: section for key, section in sections.items() if section and key not in hidden_sections(report)
    }


def hidden_sections(report: Json) -> set[str]:
    """Where devices do the work, those on the hosts' computing would mislead."""
    return (
        {"breakdown", "phases", "waiting", "load"}
        if (report.get("efficiency") or {}).get("device")
        else set()
    )


def _findings(report: Json) -> list[str]:
    losses = (report.get("verdict") or {}).get("losses") or ()
    lines = [f"{place}. {words.short_names(loss['text'])}" for place, loss in enumerate(losses, start=1)]
    lines += answers.recurring_sentences(report)
    lines += filter(None, [summary.change_sentence(report), answers.prediction_sentence(report)])
    return lines


def _verdict(report: Json, lines: list[str]) -> Section:
    warnings = ending.other_warnings(report)
    notes = [f"This report has {several(len(warnings), 'warning')}."] if warnings else []
    if lines and report["state"] == "running" and not report.get("verdict"):
        notes.append("The losses have not been worked out yet. They come at the latest when the job ends.")
    notes += filter(None, [summary.slowdown_sentence(report)])
    return Section(f"{summary.command_line(report)}: {summary.state_line(report)}", lines, notes=notes)


def _analyses(report: Json) -> Section | None:
    results = report.get("analyses") or {}
    lines = [f"{name}: {json.dumps(result, ensure_ascii=False)}" for name, result in results.items()]
    short = [words.clipped(line, 600) for line in lines]
    notes = ["The whole results are in `onlinetrace report --json`."] if short != lines else []
    return Section("Your analyses", short, notes=notes) if results else None


def _warnings(report: Json) -> Section | None:
    shown = ending.other_warnings(report)
    return Section("Warnings", [f"- {warning['message']}" for warning in shown]) if shown else None


def _next(folder: RunFolder, page: Path | None) -> Section:
    report, path = folder.report, words.shell_path(folder.path)
    commands = []
    if report["state"] == "running":
        commands += [f"onlinetrace watch {path}", f"onlinetrace capture {path}"]
    elif report["regions"] and report["state"] == "finished":
        commands.append(f"onlinetrace predict {path} --balanced")
        for function in [each for each in report.get("functions") or () if each["name"][0] != "["][:1]:
            commands.append(f"onlinetrace predict {path} --function {shlex.quote(function['name'] + '=2')}")
    if any("+0x" in function["name"] for function in (report.get("functions") or ())[:_FUNCTIONS_TO_NAME]):
        commands.append(f"onlinetrace symbolize {path} --debug FILE_OR_FOLDER")
    own_page = folder.path / layout.PAGE
    make_page = f"onlinetrace report {path} --html {summary.output_name(folder.path, '.html')}"
    plots = page or (own_page if own_page.exists() else make_page)
    if report["state"] != "finished" and not page and plots == own_page:
        # The folder's own page stands alone only if the front-end saw the job end.
        commands.append(make_page)
    if report["regions"]:
        commands.append(summary.export_command(report, folder.path))
    if not folder.archive:
        commands.append(summary.share_command(folder.path))
    return Section("Next", [f"Plots and timelines: {plots}"], commands=commands)
