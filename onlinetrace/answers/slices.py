"""Which stretches of the kept regions are replayed for a report, and what each stands for."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from onlinetrace.answers.regions import weights
from onlinetrace.model.measured import Measured
from onlinetrace.model.regions import Region

# A stage with this much of an imported region is judged from the replay of that region.
_NEARLY_THE_REGION = 0.98


class RegionStretch(NamedTuple):
    """A running job can afford to replay only a slice from its middle. An import replays all of it."""

    region: Region
    start: float
    end: float
    behaviour: int | None
    weight: float  # the share of the run that it stands for
    only_for_stages: bool = False


def stretches(measured: Measured) -> dict[Hashable, RegionStretch]:
    """By a key that changes when the stretch should be replayed again. The one that speaks for a region comes last."""
    shares, listed = weights(measured), dict[Hashable, RegionStretch]()
    for region in measured.regions:
        whole = RegionStretch(region, region.start, region.end, region.behaviour, shares.get(region.id, 0))
        of_stages = _longest_stages(whole, measured) if region.kind == "full" else []
        if measured.source:
            shorter = (stage for stage in of_stages if _length(stage) < _NEARLY_THE_REGION * _length(whole))
            of_stages = [*(stage._replace(only_for_stages=True) for stage in shorter), whole]
        for stretch in of_stages or [whole]:
            # A full trace grows with every window, so a slice is taken again only when its stage has doubled.
            extent = math.frexp(_length(stretch))[1] if region.kind == "full" else (region.start, region.end)
            listed[region.id, stretch.behaviour, extent] = stretch
    return listed


def _longest_stages(whole: RegionStretch, measured: Measured) -> list[RegionStretch]:
    """The longest of each behaviour, which stands for them all. The behaviour with most time comes last."""
    held = (
        whole._replace(
            start=max(stage.start, whole.start), end=min(stage.end, whole.end), behaviour=stage.behaviour
        )
        for stage in measured.stages
    )
    times, longest = Counter[int | None](), {}
    for stage in sorted((stage for stage in held if _length(stage) > 0), key=_length):
        times[stage.behaviour] += round(1e9 * _length(stage))
        longest[stage.behaviour] = stage
    return [
        longest[behaviour]._replace(weight=time / 1e9 / measured.elapsed)
        for behaviour, time in reversed(times.most_common())
    ]


def _length(stretch: RegionStretch) -> float:
    return stretch.end - stretch.start
