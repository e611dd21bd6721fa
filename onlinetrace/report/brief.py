"""The report on one screen: what can be saved, each cause with its action, where the time goes, the next command."""

import shlex
import textwrap
from dataclasses import replace
from pathlib import Path

from onlinetrace.model.report import Report
from onlinetrace.model.work import LEAST_FOR_A_CLAIM
from onlinetrace.report import answers, ending, overview, summary, words
from onlinetrace.report.breakdown import part_name
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.warning_order import is_about_the_trace
from onlinetrace.report.wording.endings import age_clause
from onlinetrace.report.wording.losses.render import with_gain
from onlinetrace.report.wording.losses.subject import capitalised
from onlinetrace.report.wording.memory import use_sentence
from onlinetrace.report.wording.verdict import advice_sentence, saves_only_cores
from onlinetrace.store import layout
from onlinetrace.store.folder import RunFolder
from onlinetrace.units import several

_WIDTH = 98  # of a section's lines, which are indented by 2
# With these, a job that ended well has at most 40 lines.
_MOST_LOSSES, _MOST_FUNCTIONS, _MOST_PARTS, _MOST_WARNINGS = 3, 3, 5, 2
_MOST_STACKS, _MOST_FRAMES = 3, 6
_LONGEST_PROGRAM, _LONGEST_FUNCTION, _LONGEST_PLACE = 24, 58, 28
_NOTABLE = 0.02  # of the time
# A loss says what these warnings would.
_TOLD_BY = {"oversubscribed": ("shared_core", "other_threads"), "off_cpu": ("disturbed",)}


def brief(folder: RunFolder, page: Path | None = None) -> list[Section]:
    """`page` is where the plots are, if not in the folder."""
    report = folder.report
    advice = _advice(report) if not report.bad_ending or advice_sentence(report) else None
    sections = [
        _ending(folder, is_alone=not advice),
        advice,
        _time(report),
        _warnings(report),
        _next(folder, page),
    ]
    return [section for section in sections if section]


def _wrapped(text: str, most_lines: int | None = None, first: str = "", indent: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_on_hyphens=False,
        max_lines=most_lines,
        placeholder=" …",
    )


def _took(report: Report) -> str:
    """Such as `app took 14.2 s on 2 cores.`"""
    program = words.clipped(report.program, _LONGEST_PROGRAM)
    verb = {"running": "has been running for", "finished": "took", "interrupted": "was interrupted after"}[
        report.state
    ]
    cores = report.cores and (
        report.cores.given if report.cores.reserved else min(report.cores.threads, report.cores.given)
    )
    on = f"{cores:,g} core{'s' * (cores != 1)}" if cores else several(report.ranks, "rank")
    if report.warning("left_for_memory"):
        verb = "was traced for"
    return f"{program} {verb} {words.seconds(report.elapsed)} on {on}{age_clause(report)}."


def _ending(folder: RunFolder, is_alone: bool) -> Section | None:
    if not (section := ending.section(folder, _MOST_STACKS, _MOST_FRAMES)):
        return None
    sentences = [*section.lines, *[_took(folder.report)] * is_alone]
    lines = [line for sentence in sentences for line in _wrapped(sentence)]
    return replace(section, lines=lines, tables=section.tables if folder.report.hang else section.tables[:1])


def _advice(report: Report) -> Section:
    verdict = report.findings.verdict
    if not (verdict and verdict.headline):
        return Section(
            _took(report), _wrapped(summary.verdict_sentence(report), 4), notes=overview.still_to_come(report)
        )
    if not verdict.advised:
        outcome, _, figures = advice_sentence(report).partition(": ")
        return Section(f"{_took(report)} {outcome}.", _wrapped(capitalised(figures), 3))
    lines = []
    for number, loss in enumerate(verdict.advised[:_MOST_LOSSES], start=1):
        lines += _wrapped(with_gain(loss), 3, f"{number}. ", "   ") + _wrapped(loss.action, 2, "   ", "   ")
    of = "its core-hours" if saves_only_cores(verdict.advised[0]) else "that"
    return Section(f"{_took(report)} About {verdict.headline.share:.0%} of {of} can be saved.", lines)


def _time(report: Report) -> Section | None:
    shares = (
        sorted((report.findings.breakdown or {}).items(), key=lambda item: -item[1]) if report.load else []
    )
    parts = [f"{part_name(key)} {share:.0%}" for key, share in shares[:_MOST_PARTS] if share >= _NOTABLE]
    if (efficiency := report.findings.efficiency) and efficiency.device:  # a host is meant to wait for them
        parts = [f"devices compute {efficiency.device.parallel:.0%}"]
    lines = _wrapped(capitalised(", ".join(parts)) + ".", 1) if parts else []
    over_time = [*answers.recurring_sentences(report)[:1], answers.prediction_sentence(report)]
    if len({stage.behaviour for _, stage in summary.main_stages(report)}) > 1:
        over_time.append(summary.change_sentence(report))
    lines += _wrapped(" ".join(filter(None, over_time)), 2)
    lines += _wrapped(use_sentence(report) or "", 1)
    is_sampled = report.sampling and report.sampling.samples >= LEAST_FOR_A_CLAIM
    rows = [
        [
            f"{function.share:.0%}",
            words.clipped(words.code(function.name), _LONGEST_FUNCTION),
            words.clipped(words.where(function), _LONGEST_PLACE),
        ]
        for function in report.functions[:_MOST_FUNCTIONS]
        if is_sampled and function.share >= _NOTABLE
    ]
    tables = [Table(["CPU", "Function", "Where"], "rll", rows)]
    return Section("Where the time goes", lines, tables) if lines or rows else None


def _warnings(report: Report) -> Section | None:
    """Those that only bear on the kept trace are left to the whole report."""
    advised = report.findings.verdict.advised if report.findings.verdict else []
    told = {code for loss in advised for code in _TOLD_BY.get(loss.kind, ())}
    warnings = [
        warning
        for warning in ending.other_warnings(report)
        if warning.code not in told and not is_about_the_trace(warning)
    ]
    lines = [
        line for warning in warnings[:_MOST_WARNINGS] for line in _wrapped(warning.message, 2, "- ", "  ")
    ]
    more = f" ({len(warnings) - _MOST_WARNINGS} more with --all)" if len(warnings) > _MOST_WARNINGS else ""
    return Section("Warnings" + more, lines) if lines else None


def _next(folder: RunFolder, page: Path | None) -> Section:
    report, path = folder.report, words.shell_path(folder.path)
    advised = report.findings.verdict.advised if report.findings.verdict else []
    commands = [f"onlinetrace report {path} --all"]
    if advised and report.state == "finished":
        commands.append(f"onlinetrace compare {path} RUN_AFTER_THE_FIX")
    else:
        commands += overview.ways_to_look_closer(folder)[-1:]
    page = page or folder.path / layout.PAGE
    lines = [f"Plots and timelines: {page}"] if page.exists() else []
    if not lines:
        commands.append(summary.page_command(folder.path))
    return Section("Next", lines, commands=[line for command in commands for line in _continued(command)])


def _continued(command: str) -> list[str]:
    """In lines that a shell joins."""
    if len(command) <= _WIDTH:
        return [command]
    lines = [""]
    for word in map(shlex.quote, shlex.split(command)):
        if lines[-1] and len(lines[-1]) + len(word) + 3 > _WIDTH:
            lines[-1] += " \\"
            lines.append(" ")
        lines[-1] += f" {word}" if lines[-1] else word
    return lines
