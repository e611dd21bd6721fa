"""The section on how the run changes over time."""

from contextlib import suppress

from onlinetrace.errors import RunFolderError
from onlinetrace.report import summary
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.words import number, seconds, shortened_note, span
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_MOST_STAGES = 16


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
    return Section("Stages", tables=[table.without_empty_columns()], notes=notes)


def _iteration(stage: Json, windows: list[Json]) -> str:
    """The mean over the windows, which the page plots. The stage's own figure begins only once it was found."""
    if drift := stage.get("drift"):
        return f"{seconds(drift['first'])} to {seconds(drift['last'])}"
    time = iterations = 0.0
    for window in windows if stage.get("iteration_time") else ():
        shared = max(min(window["end"], stage["end"]) - max(window["start"], stage["start"]), 0)
        time, iterations = time + shared, iterations + shared / window["iteration_time"]
    return seconds(time / iterations if iterations else stage.get("iteration_time"))
