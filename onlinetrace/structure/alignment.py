"""Finds, in one thread's calls, the iterations that a lead rank has marked. `calls` are as in `periods`."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.structure.periods import Period, awkwardness, iteration_numbers, iteration_rows

MOST_SEGMENTS = 256
# How much a rank's lag behind the lead may vary, as a share of the marked time. A count is evidence by itself,
# while a match by the clock has only this to show for it.
_LAG_BY_COUNT, _LAG_BY_TIME = 0.25, 0.05
_MISCOUNT = 0.03  # a rank that is out of step has this share of iterations more or fewer between two times


class Boundaries(TypedDict):
    """The boundaries of consecutive segments on the lead, each of `group` iterations."""

    times: Array
    group: int
    edge: int  # 0: the segments are only stretches of time
    number: float  # iterations that the lead had done at the last boundary


def by_time(start: float, end: float, segments: int, group: int = 0) -> Boundaries:
    return Boundaries(
        times=np.linspace(start, end, segments + 1).astype(np.int64), group=group, edge=0, number=0
    )


def mark(calls: Columns, period: Period, start: int, end: int, most_iterations: int) -> Boundaries | None:
    """Marks the latest iterations between two times, finely enough to choose `most_iterations` among them."""
    if period["source"] == "bursts":
        length = period["seconds"] * 1e9
        count, group = _segments(int((end - start) // length), most_iterations)
        return by_time(end - count * group * length, end, count, group) if count else None
    rows = iteration_rows(calls, period)
    rows = rows[(calls["begin"][rows] >= start) & (calls["begin"][rows] <= end)]
    count, group = _segments(len(rows) - 1, most_iterations)
    if count < 1:
        return None
    number = float(iteration_numbers(calls, rows)[-1])
    rows = rows[len(rows) - 1 - count * group :: group]
    return Boundaries(times=calls["begin"][rows], group=group, edge=period["edge"], number=number)


def _segments(iterations: int, most_iterations: int) -> tuple[int, int]:
    group = max(min(-(-iterations // MOST_SEGMENTS), most_iterations // 8), 1)
    return min(max(iterations, 0) // group, MOST_SEGMENTS), group


def follow(calls: Columns, marks: Boundaries, whole: Callable[[], Columns]) -> tuple[Array, Array] | None:
    """The row that begins each marked iteration here, -1 where none is held; or None without that period.

    There are two answers. By count is right however far the rank runs ahead of the lead, unless the two
    called the anchor's site unequally often before the loop. By time is right while they keep in step.

    `calls` need only `edge`, `begin` and `occurrence`. `whole` gives every column, which is seldom needed.
    """
    times = marks["times"]
    anchor = _anchor(calls, marks, whole) if marks["edge"] else None
    if anchor is None:
        return None
    rows, stride = anchor
    begins = calls["begin"][rows]
    group = marks["group"]
    back = np.arange((len(times) - 1) * group + 1)[::-1] * stride
    middle = (len(times) + int(np.searchsorted(times, begins[0])) - 1) // 2
    nearest = int(np.abs(begins - times[middle]).argmin()) + back[middle * group]
    numbers = iteration_numbers(calls, rows, stride)
    # Iteration numbers are evenly spaced, so the last mark may lie beyond what this rank has done.
    counted = len(rows) - 1 + int(np.ceil((marks["number"] - numbers[-1]) * stride - 0.5))

    def place(last: int) -> Array | None:
        index = last - back
        held = (index >= 0) & (index < len(rows))
        marked = held[::group]
        if marked.sum() < max(2, np.count_nonzero(times >= begins[0]) // 2):
            return None
        lag = begins[index[::group][marked]] - times[marked]
        span = times[-1] - times[0]
        if np.ptp(lag) > max(
            3 * span / (len(back) - 1), (_LAG_BY_COUNT if last == counted else _LAG_BY_TIME) * span
        ):
            return None
        return np.where(held, rows[np.clip(index, 0, len(rows) - 1)], -1)

    by_count = place(counted)
    by_clock = by_count if nearest == counted else place(nearest)
    if by_count is None:
        return None if by_clock is None else (by_clock, by_clock)
    return by_count, by_count if by_clock is None else by_clock


def _anchor(calls: Columns, marks: Boundaries, whole: Callable[[], Columns]) -> tuple[Array, int] | None:
    """The rows of an edge that occurs a whole number of times in each iteration, and that number."""
    times = marks["times"]
    if not len(calls["begin"]):
        return None
    # Only the marks that this thread's calls reach can be compared.
    first = min(int(np.searchsorted(times, calls["begin"][0])), len(times) - 2)
    last = max(int(np.searchsorted(times, calls["begin"][-1], "right")) - 1, first + 1)
    iterations = (last - first) * marks["group"]
    inside = calls["edge"][slice(*np.searchsorted(calls["begin"], times[[first, last]]))]

    def strides(counts: Array) -> Array:
        stride = np.maximum(np.round(counts / iterations), 1)
        whole = np.abs(counts - stride * iterations) <= stride * max(1, _MISCOUNT * iterations)
        return np.where(whole & (counts > 0), stride, 0).astype(int)

    stride = int(strides(np.array(np.count_nonzero(inside == marks["edge"]))))
    if stride:
        return np.flatnonzero(calls["edge"] == marks["edge"]), stride
    edges, counts = np.unique(inside, return_counts=True)
    edge_strides = strides(counts)
    if not edge_strides.any():
        return None
    stride = int(edge_strides[edge_strides > 0].min())
    options = [np.flatnonzero(calls["edge"] == edge) for edge in edges[edge_strides == stride][:32]]
    return min(options, key=lambda rows: awkwardness(whole(), rows[::stride])), stride
