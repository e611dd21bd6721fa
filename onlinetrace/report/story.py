"""The sections of a run's report, in the order in which it is read."""

import json
import shlex
from pathlib import PurePath

from onlinetrace.errors import RunFolderError
from onlinetrace.report import answers, profile, summary, words
from onlinetrace.report.sections import Section
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.units import several


def story(folder: RunFolder) -> dict[str, Section]:
    """By key. A section with nothing to say is left out."""
    report = folder.report
    try:
        sections = {
            "hang": _hang(report),
            "verdict": _verdict(report),
            "efficiency": answers.efficiency(report),
            "phases": answers.phases(report),
            "clusters": profile.clusters(report),
            "calls": profile.calls(report),
            "waiting": answers.waiting(report),
            "critical_path": answers.critical_path(report),
            "stages": profile.stages(report),
            "regions": profile.regions(report),
            "analyses": _analyses(report),
            "warnings": _warnings(report),
            "next": _next(folder),
        }
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RunFolderError(
            f"{folder.path / layout.REPORT} is damaged: a field is not what onlinetrace wrote ({error!r}). "
            "Copy the folder again."
        ) from error
    return {key: section for key, section in sections.items() if section}


def _command_line(report: Json) -> str:
    """Without the folders of absolute paths, which would crowd out the rest."""
    shown = [PurePath(word).name if word.startswith("/") else word for word in report["job"]["command"]]
    return words.clipped(shlex.join(shown), 160)


def _hang(report: Json) -> Section | None:
    return Section("The job hangs", report["hang"]["lines"]) if report.get("hang") else None


def _verdict(report: Json) -> Section:
    losses = (report.get("verdict") or {}).get("losses") or ()
    lines = [summary.verdict_sentence(report)]
    lines += [f"{place}. {words.short_names(loss['text'])}" for place, loss in enumerate(losses, start=1)]
    lines += filter(None, [summary.change_sentence(report), answers.prediction_sentence(report)])
    notes = [f"This report has {several(len(report['warnings']), 'warning')}."] if report["warnings"] else []
    return Section(f"{_command_line(report)}: {summary.state_line(report)}", lines, notes=notes)


def _analyses(report: Json) -> Section | None:
    results = report.get("analyses") or {}
    lines = [f"{name}: {json.dumps(result, ensure_ascii=False)}" for name, result in results.items()]
    short = [words.clipped(line, 600) for line in lines]
    notes = ["The whole results are in `onlinetrace report --json`."] if short != lines else []
    return Section("Your analyses", short, notes=notes) if results else None


def _warnings(report: Json) -> Section | None:
    shown = [w for w in report["warnings"] if not (w["code"] == "hang" and report.get("hang"))]
    return Section("Warnings", [f"- {warning['message']}" for warning in shown]) if shown else None


def _next(folder: RunFolder) -> Section:
    report, path = folder.report, words.shell_path(folder.path)
    commands = []
    if report["state"] == "running":
        commands += [f"onlinetrace watch {path}", f"onlinetrace capture {path}"]
    elif report["regions"]:
        commands.append(f"onlinetrace predict {path} --balanced")
    if report["regions"]:
        commands.append(summary.export_command(report, folder.path))
    return Section("Next", [f"Plots and timelines: {folder.path / layout.PAGE}"], commands=commands)
