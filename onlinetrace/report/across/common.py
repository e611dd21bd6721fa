"""What the three reports have in common."""

from onlinetrace.compare.noise import Interval
from onlinetrace.compare.repeats import Doubt, Warnings
from onlinetrace.report.sections import Section
from onlinetrace.report.wording.across import sentence
from onlinetrace.report.words import UNKNOWN

MOST_ROWS = 8
SMALL_PART = 0.002  # parts with less of a run than this are left to the JSON
_MOST_CAVEATS = 2


def warning_sections(warnings: Warnings) -> list[Section]:
    return [Section("Warnings", list(map(sentence, warnings)))] if warnings else []


def caveats(warnings: Warnings) -> list[str]:
    """What a reader must know before the first figure: the runs' own warnings, and that they are not alike."""
    lines = [sentence(said) for said in warnings if isinstance(said, Doubt) or said.code == "programs_differ"]
    return [f"These figures are in doubt. {lines[0]}", *lines[1:_MOST_CAVEATS]] if lines else []


def shown(value: float | None, form: str) -> str:
    return UNKNOWN if value is None else format(value, form)


def between(interval: Interval | None, form: str) -> str:
    return UNKNOWN if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def ids(numbers: list[int]) -> str:
    return "+".join(map(str, numbers)) or UNKNOWN


def error_bars(points: list[tuple[float, Interval]]) -> object:
    above, below = [high - y for y, (_, high) in points], [y - low for y, (low, _) in points]
    return {"array": above, "arrayminus": below, "thickness": 1}
