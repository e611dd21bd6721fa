"""The part of Plotly's format that the three reports use."""

from collections.abc import Sequence
from typing import TypedDict

from onlinetrace.compare.noise import Interval


class Style(TypedDict, total=False):
    color: str
    dash: str
    symbol: str
    size: int


class ErrorBars(TypedDict):
    array: list[float]
    arrayminus: list[float]
    thickness: int


class Trace(TypedDict, total=False):
    type: str
    mode: str
    name: str
    x: Sequence[float | None]
    y: Sequence[float | str | None]
    text: list[str]
    error_y: ErrorBars
    marker: Style
    line: Style
    showlegend: bool
    orientation: str
    boxpoints: str
    measure: list[str]
    increasing: dict[str, Style]
    decreasing: dict[str, Style]
    totals: dict[str, Style]


Axis = dict[str, str | list[int] | dict[str, str]]
Figure = dict[str, list[Trace] | dict[str, Axis]]


def figure(
    traces: list[Trace], x: str, y: str, xaxis: Axis | None = None, yaxis: Axis | None = None
) -> Figure:
    """`x` and `y` are the titles of the axes."""
    layout: dict[str, Axis] = {
        "xaxis": {"title": {"text": x}, **(xaxis or {})},
        "yaxis": {"title": {"text": y}, **(yaxis or {})},
    }
    return {"data": traces, "layout": layout}


def error_bars(points: list[tuple[float, Interval]]) -> ErrorBars:
    above, below = [high - y for y, (_, high) in points], [y - low for y, (low, _) in points]
    return ErrorBars(array=above, arrayminus=below, thickness=1)
