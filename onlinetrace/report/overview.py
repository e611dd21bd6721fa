"""The sections that open and close a report: the verdict, the user's analyses, warnings and the next commands."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

from onlinetrace.model.findings import Verdict
from onlinetrace.model.report import Report
from onlinetrace.report import answers, ending, summary, words
from onlinetrace.report.sections import Section
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import several

_FUNCTIONS_TO_NAME = 3  # if one of the largest is only an address, debug files are worth finding
_LONGEST_RESULT = 600  # characters, which are a few lines


def verdict(folder: RunFolder) -> Section:
    """After a bad ending it has only its title and notes, and the findings come late."""
    report = folder.report
    lines = [] if report.bad_ending else [summary.verdict_sentence(report), *_findings(report)]
    others = ending.other_warnings(report)
    notes = [f"This report has {several(len(others), 'warning')}."] if others else []
    notes += still_to_come(report) if lines else []
    notes += filter(None, [summary.slowdown_sentence(report)])
    return Section(f"{summary.command_line(report)}: {summary.state_line(report)}", lines, notes=notes)


def still_to_come(report: Report) -> list[str]:
    is_early = report.state == "running" and not report.findings.verdict
    return ["The losses have not been worked out yet. They come at the latest when the job ends."] * is_early


def verdict_on_page(folder: RunFolder) -> Section | None:
    """The page's heading has the command and the state."""
    return None if folder.report.bad_ending else replace(verdict(folder), title="Verdict")


def ending_on_page(folder: RunFolder) -> Section | None:
    """It takes the verdict's place, and so its notes."""
    if section := ending.section(folder):
        section.notes += verdict(folder).notes
    return section


def before_the_ending(folder: RunFolder) -> Section | None:
    report = folder.report
    return (
        Section("The run until then", lines) if report.bad_ending and (lines := _findings(report)) else None
    )


def _findings(report: Report) -> list[str]:
    verdict = report.findings.verdict or Verdict()
    lines = [f"{place}. {loss.text}" for place, loss in enumerate(verdict.losses, start=1)]
    if verdict.headline and len(verdict.advised) < len(lines):
        lines.insert(len(verdict.advised), "Too small or too uncertain to act on:")
    lines += answers.recurring_sentences(report)
    lines += filter(None, [summary.change_sentence(report), answers.prediction_sentence(report)])
    return lines


def analyses(folder: RunFolder) -> Section | None:
    results = folder.report.analyses
    lines = [f"{name}: {json.dumps(result, ensure_ascii=False)}" for name, result in results.items()]
    short = [words.clipped(line, _LONGEST_RESULT) for line in lines]
    notes = ["The whole results are in `onlinetrace report --json`."] if short != lines else []
    return Section("Your analyses", short, notes=notes) if results else None


def warnings(folder: RunFolder) -> Section | None:
    shown = ending.other_warnings(folder.report)
    return Section("Warnings", [f"- {warning.message}" for warning in shown]) if shown else None


def ways_to_look_closer(folder: RunFolder) -> list[str]:
    """Commands, with the most useful last."""
    report, path = folder.report, words.shell_path(folder.path)
    commands = []
    if report.state == "running":
        commands += [f"onlinetrace capture {path}", f"onlinetrace stacks {path}", f"onlinetrace watch {path}"]
    elif report.regions and report.state == "finished":
        if not report.is_one_burst:
            commands.append(f"onlinetrace predict {path} --balanced")
        if largest := next((function for function in report.functions if function.says_where), None):
            commands.append(f"onlinetrace predict {path} --function {shlex.quote(largest.to_change + '=2')}")
    if any("+0x" in function.name for function in report.functions[:_FUNCTIONS_TO_NAME]):
        commands.append(f"onlinetrace symbolize {path} --debug FILE_OR_FOLDER")
    return commands


def next_steps(folder: RunFolder, page: Path | None = None) -> Section:
    """`page` is where the plots are, if not in the folder."""
    report, commands = folder.report, ways_to_look_closer(folder)
    folders_page = folder.path / layout.PAGE
    make_page = summary.page_command(folder.path)
    plots = page or (folders_page if folders_page.exists() else make_page)
    if report.state != "finished" and not page and plots == folders_page:
        # The folder's own page stands alone only if the front-end saw the job end.
        commands.append(make_page)
    if report.regions:
        commands.append(summary.export_command(report, folder.path))
    if not folder.archive:
        commands.append(summary.share_command(folder.path))
    return Section("Next", [f"Plots and timelines: {plots}"], commands=commands)


def next_steps_on_page(folder: RunFolder) -> Section | None:
    commands = next_steps(folder).commands
    return Section("What to run next", commands=commands) if commands else None
