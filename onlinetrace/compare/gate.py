"""Decides whether a comparison passes: `--fail-slower` and `--fail-if`."""

import difflib
import operator
import re
import unicodedata
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from onlinetrace.compare.run import Run
from onlinetrace.compare.two_runs import RunComparison
from onlinetrace.errors import InputError
from onlinetrace.model.notices import Notice
from onlinetrace.store import format1
from onlinetrace.units import parse_size, parse_time

_OPERATORS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_LONGEST = 200
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?"
_CONDITION = re.compile(rf"(\w[\w.\[\]\s-]*?)\s*([<>]=?|[=!]=)\s*({_NUMBER})\s*([^0-9\W]*|%)", re.IGNORECASE)


class GateResult(NamedTuple):
    failed: bool | None  # None: it cannot be told
    notice: Notice | None = None


class Condition(NamedTuple):
    text: str
    path: list[str]
    holds: Callable[[float, float], bool]
    limit: float


def parse_percentage(text: str) -> float:
    """A bare 0.5 could be half of one per cent or fifty."""
    match = re.fullmatch(r"\+?([0-9]{1,6}\.?[0-9]{0,9}|\.[0-9]{1,9})\s*%", _plain(text))
    if not match:
        raise InputError(f"--fail-slower {text[:40]!r} is not a percentage. Write it like 5% or 2.5%.")
    return float(match[1]) / 100


def parse_condition(text: str) -> Condition:
    match = _CONDITION.fullmatch(_plain(text)) if len(text) <= _LONGEST else None
    if not match:
        raise InputError(
            f"--fail-if {text[:40]!r} is not a field of the report, one of {' '.join(_OPERATORS)}, and a number. "
            "Write it like 'efficiency.load_balance<0.9' or 'elapsed>90s', in quotes."
        )
    field, sign, number, unit = match.groups()
    if unit in ("", "%"):
        limit = float(number) / (100 if unit else 1)
    else:
        limit = (parse_size if "b" in unit.lower() else parse_time)(number + unit)
    return Condition(match[0], re.findall(r"[\w-]+", field), _OPERATORS[sign], limit)


def is_slower(result: RunComparison, allowed: float) -> bool:
    """Whether B took more than `allowed` longer than A, and noise does not explain it."""
    return _longer(result) > allowed and result.different is not False


def check_time(result: RunComparison, allowed: float, strict: bool) -> GateResult:
    """Without `strict`, a slower run fails even if nothing is known of the noise."""
    figures = {"longer": _longer(result), "percent": 100 * allowed}
    if strict and not result.interval:
        return GateResult(None)
    if is_slower(result, allowed):
        return GateResult(True, Notice("slower", "unfair" if result.fair is False else "", figures))
    if _longer(result) > allowed:
        return GateResult(None, Notice("slower", "within_noise", figures))
    if strict and result.interval and result.interval[0] * (1 + allowed) < 1:
        return GateResult(None, Notice("slower", "hidden", figures))
    return GateResult(False)


def check_condition(condition: Condition, runs: list[Run]) -> GateResult:
    """Of the mean of B's runs."""
    values = [value for run in runs if (value := _field(run, condition)) is not None]
    quoted = {"field": ".".join(condition.path), "condition": condition.text}
    if not values:
        return GateResult(None, Notice("condition", "unknown", quoted=quoted))
    if not condition.holds(fmean(values), condition.limit):
        return GateResult(False)
    return GateResult(True, Notice("condition", "holds", {"value": fmean(values)}, quoted=quoted))


def _longer(result: RunComparison) -> float:
    return result.b.elapsed / result.a.elapsed - 1


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip("\ufeff").strip()


def _field(run: Run, condition: Condition) -> float | None:
    """A condition names a field of the JSON, which is what the user sees."""
    value: object = format1.plain(run.report)
    for name in condition.path:
        if isinstance(value, list) and name.isdecimal():
            value = value[int(name)] if int(name) < len(value) else None
        elif value is not None:
            fields = {key.lower(): inner for key, inner in value.items()} if isinstance(value, dict) else {}
            if name.lower() not in fields:
                near = difflib.get_close_matches(name.lower(), fields, 1)
                fix = f"Did you mean {near[0]}?" if near else "`onlinetrace report --json` shows the fields."
                raise InputError(f"--fail-if {condition.text}: the report of {run.name} has no {name}. {fix}")
            value = fields[name.lower()]
    if value is not None and not isinstance(value, int | float):
        raise InputError(f"--fail-if {condition.text}: that field is not a number. Name one that is.")
    return value
