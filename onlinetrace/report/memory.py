"""The section on memory."""

from onlinetrace.model.machine import MemorySeries
from onlinetrace.report.sections import Section, Trace, figure
from onlinetrace.report.wording.losses.subject import capitalised
from onlinetrace.report.wording.memory import growth_clause, use_sentence
from onlinetrace.store.folder import RunFolder

_NEAR = 0.25  # of the limit; a plot that had to reach one further off would be flat


def memory(folder: RunFolder) -> Section | None:
    if not (sentence := use_sentence(folder.report)):
        return None
    growth = growth_clause(folder.report)
    return Section("Memory", [sentence, *([f"{capitalised(growth)}."] if growth else [])])


def memory_on_page(folder: RunFolder) -> Section | None:
    series = folder.detail.memory
    if (section := memory(folder)) and series:
        host = series[0]
        lines = list(map(_line, series))
        if max(host.sizes) >= _NEAR * host.limit:
            ends = [0, host.times[-1]]
            limit = MemorySeries(host.host, None, host.limit, ends, [host.limit] * 2)
            lines.append(_line(limit) | {"name": "Limit", "line": {"dash": "dash", "color": "#D55E00"}})
        section.figures = [figure(lines, "Time in the run (s)", "Memory (MB)", yaxis={"rangemode": "tozero"})]
        section.notes = [
            "The fullest hosts and the largest ranks. A rank's line includes its children and its libraries."
        ]
    return section


def _line(series: MemorySeries) -> Trace:
    name = f"Host {series.host}" if series.rank is None else f"Rank {series.rank}"
    return {
        "x": series.times,
        "y": [round(size / 1e6, 1) for size in series.sizes],
        "name": name.replace("<", "&lt;"),
        "mode": "lines",
        "line": {"width": 3 if series.rank is None else 1.5},
    }
