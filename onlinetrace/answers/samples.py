"""Which slices of the kept regions the front-end replays, and what each stands for."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from onlinetrace.answers.regions import weights
from onlinetrace.store.layout import Json


class Sample(NamedTuple):
    region: Json
    behaviour: int | None
    around: float  # when
    weight: float  # the share of the run that it stands for


def samples(report: Json) -> dict[Hashable, Sample]:
    """By a key that changes when the slice should be replayed again. Each region's heaviest comes last."""
    shares = weights(report)
    found: dict[Hashable, Sample] = {}
    for region in report["regions"]:
        whole = Sample(region, region["behaviour"], _middle(region), shares.get(region["id"], 0))
        if region["kind"] == "full":
            found |= _by_behaviour(whole, report)
        else:
            found[region["id"], region["start"], region["end"]] = whole
    return found


def _by_behaviour(whole: Sample, report: Json) -> dict[Hashable, Sample]:
    """A full trace grows with every window, so a slice is taken again only when its stage has doubled."""
    region = whole.region
    held = [stage | {"end": min(stage["end"], region["end"])} for stage in report["stages"]]
    held = sorted((stage for stage in held if _length(stage) > 0), key=_length)
    if not held:
        return {(region["id"], math.frexp(_length(region))[1]): whole}
    times = Counter[int]()
    for stage in held:
        times[stage["behaviour"]] += stage["end"] - stage["start"]
    longest = {stage["behaviour"]: stage for stage in held}
    return {
        (region["id"], behaviour, math.frexp(_length(longest[behaviour]))[1]): Sample(
            region, behaviour, _middle(longest[behaviour]), time / report["elapsed"]
        )
        for behaviour, time in reversed(times.most_common())
    }


def _length(stretch: Json) -> float:
    return float(stretch["end"] - stretch["start"])


def _middle(stretch: Json) -> float:
    return float(stretch["start"] + stretch["end"]) / 2
