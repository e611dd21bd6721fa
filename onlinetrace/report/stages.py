"""The section on how the run changes over time."""

from contextlib import suppress

from onlinetrace.errors import RunFolderError
from onlinetrace.report import summary
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import number, seconds, shortened_note, span
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_MOST_STAGES = 16
_ROUNDING = 0.001  # seconds; an archive's detail.json may have fewer digits than its report


def stages(folder: RunFolder) -> Section | None:
    report, windows = folder.report, []
    if not report["stages"]:
        return None
    # The rest of the text needs no detail.json, so it is shown without.
    with suppress(RunFolderError):
        windows = [window for window in folder.detail["windows"] if window.get("iteration_time")]
    numbers = {id(stage): str(n) for n, stage in summary.main_stages(report)}
    rows = [
        [
            numbers.get(id(stage)) or stage["role"],
            span(stage["start"], stage["end"]),
            number(stage["behaviour"]),
            _iteration(stage, windows),
            "; ".join(stage.get("change") or ()),
        ]
        for stage in report["stages"][-_MOST_STAGES:]
    ]
    table = Table(["Stage", "When", "Behaviour", "Iteration", "What changed"], "llrrl", rows)
    notes = shortened_note(len(rows), len(report["stages"]), "stage", "latest")
    notes += filter(None, [summary.gap_sentence(report)])
    notes += [
        summary.slow_iteration_sentence(slow, report["regions"]) for slow in report.get("slow_iterations", ())
    ]
    return Section("Stages", tables=[table.without_empty_columns()], notes=notes)


def _iteration(stage: Json, windows: list[Json]) -> str:
    """The mean over the windows, which the page plots. The stage's own figure begins only once it was found.

    A window that reaches into another stage is left out, since it may have timed only that one's iterations.
    """
    if drift := stage.get("drift"):
        return f"{seconds(drift['first'])} to {seconds(drift['last'])}"
    time = iterations = 0.0
    for window in windows if stage.get("iteration_time") else ():
        if stage["start"] - _ROUNDING <= window["start"] and window["end"] <= stage["end"] + _ROUNDING:
            length = window["end"] - window["start"]
            time, iterations = time + length, iterations + length / window["iteration_time"]
    return seconds(time / iterations if iterations else stage.get("iteration_time"))
