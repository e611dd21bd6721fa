"""The section on where the time goes."""

from onlinetrace.model.report import Report
from onlinetrace.report.sections import Section, Table
from onlinetrace.report.stages import longest_stages
from onlinetrace.report.summary import main_stages
from onlinetrace.report.words import percent, seconds
from onlinetrace.store.folder import RunFolder

# Each part's name and colour: the useful part is cool, the losses are warm, and the rest is grey.
_PARTS = {
    "compute": ("Computing", "#2A9D8F"),
    "io": ("I/O", "#8E6BBF"),
    "system": ("In the kernel", "#5B7FC7"),
    "imbalance": ("Imbalance and serial work", "#E4572E"),
    "serialisation": ("Serialisation", "#C2417E"),
    "transfer": ("Transfer", "#F2B134"),
    "blocked": ("Blocked", "#9C6B3C"),
    "off_cpu": ("Off the CPU", "#F09CB4"),
    "threads": ("Idle threads", "#B5651D"),
    "idle": ("Empty cores", "#D9C8B0"),
    "onlinetrace": ("Tracing", "#7A8594"),
    "unexplained": ("Unexplained", "#C4CAD2"),
}
_UNLABELLED_COLOUR = "#A63D40"
_SMALLEST_PART = 0.0005  # less would be shown as 0.0%
_NOTICEABLE = 0.01  # of the cores' time; below this, their shares only repeat the ranks'
_MOST_OF_A_STAGE = 0.8  # figures from less of it may be unlike its plot


def part_name(key: str) -> str:
    """For the middle of a sentence."""
    name = _PARTS[key][0] if key in _PARTS else key
    return name if name.isupper() else name[0].lower() + name[1:]


def breakdown(folder: RunFolder) -> Section | None:
    report = folder.report
    if not (report.load and (run := report.findings.breakdown)):
        return None
    by_stage = longest_stages(report, lambda stage: stage.breakdown)
    columns = {"Run": run} | {f"Stage {number}": shares for number, shares in by_stage.items()}
    notes = ["Shares of all the ranks' time. Each cause includes the waiting that it causes."]
    notes += _partly_measured(report, list(by_stage))
    if (cores := report.cores) and report.findings.cores and (of_cores := report.findings.cores.breakdown):
        has_empty_cores = of_cores.get("idle", 0) >= _NOTICEABLE
        if of_cores.get("threads", 0) >= _NOTICEABLE or (has_empty_cores and cores.reserved):
            columns["Of the cores"] = of_cores
            notes.append(f"The last column is of all the job's cores, of which it had {cores.given:,g}.")
        if has_empty_cores and not cores.reserved:
            notes.append(
                f"Empty cores are {percent(of_cores['idle'])} of those that the job could use. "
                "They were not reserved for it, so that is no loss."
            )
    shown = {key for column in columns.values() for key, share in column.items() if share >= _SMALLEST_PART}
    parts = {key: part for key, part in _PARTS.items() if key in shown}
    parts |= {key: (key, _UNLABELLED_COLOUR) for key in sorted(shown - _PARTS.keys())}
    table = Table(
        ["", *columns],
        "l" + "r" * len(columns),
        [
            [name, *(percent(column.get(key)) for column in columns.values())]
            for key, (name, _) in parts.items()
        ],
        colours=[colour for _, colour in parts.values()],
        shares=[run.get(key, 0) for key in parts],
    )
    return Section("Where the time goes", tables=[table], notes=[" ".join(notes)])


def _partly_measured(report: Report, shown: list[int]) -> list[str]:
    """A window that two stages share counts for neither."""
    parts = [
        f"{seconds(stage.load.elapsed)} of stage {number}"
        for number, stage in main_stages(report)
        if number in shown
        and stage.load
        and stage.load.elapsed < _MOST_OF_A_STAGE * (stage.end - stage.start)
    ]
    return (
        [f"The stages' figures, here and for efficiency, are from only {', '.join(parts)}."] if parts else []
    )
