"""The distribution of a figure over hosts, in a form that merges and does not grow with their number."""

import math
from collections import Counter
from itertools import accumulate
from typing import TypedDict

from onlinetrace.model.machine import MetricSummary

_STEP = math.log(1.02)  # percentiles are right to 1%
_LOWEST, _HIGHEST = 1e-12, 1e15


class Spread(TypedDict):
    hosts: int
    mean: float
    squares: float  # of the differences from the mean, summed
    min: float
    max: float
    steps: dict[int, int]  # how many hosts have a value whose logarithm is so many times _STEP


def of(value: float) -> Spread:
    step = round(math.log(min(max(value, _LOWEST), _HIGHEST)) / _STEP)
    return {"hosts": 1, "mean": value, "squares": 0.0, "min": value, "max": value, "steps": {step: 1}}


def merge(first: Spread, second: Spread) -> Spread:
    hosts, gap = first["hosts"] + second["hosts"], second["mean"] - first["mean"]
    return {
        "hosts": hosts,
        "mean": first["mean"] + gap * second["hosts"] / hosts,
        "squares": first["squares"] + second["squares"] + gap**2 * first["hosts"] * second["hosts"] / hosts,
        "min": min(first["min"], second["min"]),
        "max": max(first["max"], second["max"]),
        "steps": dict(Counter(first["steps"]) + Counter(second["steps"])),
    }


def summary(spread: Spread) -> MetricSummary:
    hosts = spread["hosts"]
    p75, p95, p99 = (_percentile(spread, percent) for percent in (75, 95, 99))
    return MetricSummary(spread["mean"], spread["squares"] / hosts, p75, p95, p99, spread["max"], hosts)


def _percentile(spread: Spread, percent: int) -> float:
    """The lowest host's value that so many hosts in a hundred do not exceed."""
    steps = sorted(spread["steps"])
    below = accumulate(spread["steps"][step] for step in steps)
    step = next(
        step for step, hosts in zip(steps, below, strict=True) if 100 * hosts >= percent * spread["hosts"]
    )
    value = math.exp(step * _STEP)
    return 0.0 if value < 2 * _LOWEST else min(max(value, spread["min"]), spread["max"])
