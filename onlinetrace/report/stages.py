"""The section on how the run changes over time."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from onlinetrace.errors import RunFolderError
from onlinetrace.model.detail import WindowSums
from onlinetrace.model.findings import StageFindings
from onlinetrace.model.measured import Stage
from onlinetrace.model.report import Report
from onlinetrace.report import summary
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import number, seconds, shortened_note, span
from onlinetrace.store.folder import RunFolder

Figures = TypeVar("Figures")

_MOST_ROWS = 16
_MOST_COLUMNS = 6  # of stages, in a table that also has the run's figures
_ROUNDING = 0.001  # seconds; an archive's detail.json may have fewer digits than its report


def stages(folder: RunFolder) -> Section | None:
    report, windows = folder.report, []
    if not report.stages:
        return None
    # The rest of the text needs no detail.json, so it is shown without.
    with suppress(RunFolderError):
        windows = folder.detail.windows
    numbers = {id(stage): str(place) for place, stage in summary.main_stages(report)}
    rows = [
        [
            numbers.get(id(stage), stage.role),
            span(stage.start, stage.end),
            number(stage.behaviour),
            _iteration(stage, windows),
            "; ".join(stage.change),
        ]
        for stage in report.stages[-_MOST_ROWS:]
    ]
    table = Table(["Stage", "When", "Behaviour", "Iteration", "What changed"], "llrrl", rows)
    notes = shortened_note(len(rows), len(report.stages), "stage", "latest")
    notes += filter(None, [summary.gap_sentence(report)])
    notes += [summary.slow_iteration_sentence(slow, report.regions) for slow in report.slow_iterations]
    return Section("Stages", tables=[table.without_empty_columns()], notes=notes)


def longest_stages(report: Report, pick: Callable[[StageFindings], Figures | None]) -> dict[int, Figures]:
    """By the stage's number, some figures of the longest stages that have them. Empty unless several do."""
    picked = {
        id(stage): pick(findings)
        for stage, findings in zip(report.stages, report.findings.stages, strict=False)
    }
    by_length = sorted(summary.main_stages(report), key=lambda item: item[1].start - item[1].end)
    longest = [(place, figures) for place, stage in by_length if (figures := picked.get(id(stage)))]
    return dict(sorted(longest[:_MOST_COLUMNS])) if len(longest) > 1 else {}


def _iteration(stage: Stage, windows: list[WindowSums]) -> str:
    """The mean over the windows, which the page plots. The stage's own figure begins only once it was found.

    A window that reaches into another stage is left out, since it may have timed only that one's iterations.
    """
    if stage.drift:
        return f"{seconds(stage.drift.first)} to {seconds(stage.drift.last)}"
    time = iterations = 0.0
    for window in windows if stage.iteration_time else ():
        is_inside = stage.start - _ROUNDING <= window.start and window.end <= stage.end + _ROUNDING
        if is_inside and window.iteration_time:
            length = window.end - window.start
            time, iterations = time + length, iterations + length / window.iteration_time
    return seconds(time / iterations if iterations else stage.iteration_time)
