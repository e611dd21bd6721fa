"""The distribution of a figure over hosts, in a form that merges and does not grow with their number."""

import math
from collections import Counter
from typing import Any

Spread = dict[str, Any]

_STEP = math.log(1.02)  # percentiles are right to 1%
_LOWEST, _HIGHEST = 1e-12, 1e15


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


def summary(spread: Spread) -> dict[str, float]:
    """A percentile is the lowest host's value that so many hosts in a hundred do not exceed."""
    result = {"mean": spread["mean"], "variance": spread["squares"] / spread["hosts"]}
    seen = 0
    for step, count in sorted(spread["steps"].items()):
        seen += count
        value = math.exp(step * _STEP)
        value = 0.0 if value < 2 * _LOWEST else min(max(value, spread["min"]), spread["max"])
        for percent in (75, 95, 99):
            if 100 * seen >= percent * spread["hosts"]:
                result.setdefault(f"p{percent}", value)
    return result | {"max": spread["max"], "hosts": spread["hosts"]}
