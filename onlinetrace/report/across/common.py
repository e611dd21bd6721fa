"""What the three reports have in common."""

from onlinetrace.report.sections import Section
from onlinetrace.report.words import UNKNOWN
from onlinetrace.store.layout import Json

MOST_ROWS = 8
_MOST_CAVEATS = 2


def warnings(result: Json) -> list[Section]:
    lines = [warning["message"] for warning in result["warnings"]]
    return [Section("Warnings", lines)] if lines else []


def caveats(result: Json) -> list[str]:
    """What a reader must know before the first figure: the runs' own warnings, and that they are not alike."""
    found = [
        each["message"] for each in result["warnings"] if "runs" in each or each["code"] == "programs_differ"
    ]
    return [f"These figures are in doubt. {found[0]}", *found[1:_MOST_CAVEATS]] if found else []


def figure(traces: list[Json], x: str, y: str, **layout: Json | str | int) -> Json:
    """`layout` may add to `xaxis` and `yaxis`."""
    for key, title in (("xaxis", x), ("yaxis", y)):
        more = layout.get(key)
        layout[key] = {"title": {"text": title}} | (more if isinstance(more, dict) else {})
    return {"data": traces, "layout": layout}


def error_bars(values: list[float], intervals: list[list[float]]) -> Json:
    return {
        "array": [high - value for value, (_, high) in zip(values, intervals, strict=True)],
        "arrayminus": [value - low for value, (low, _) in zip(values, intervals, strict=True)],
        "thickness": 1,
    }


def shown(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else format(value, form)


def between(interval: list[float] | None, form: str) -> str:
    return UNKNOWN if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def ids(numbers: list[int]) -> str:
    return "+".join(map(str, numbers)) or UNKNOWN
