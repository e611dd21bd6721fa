"""Where a thread lost time in a slow iteration."""

from functools import partial
from operator import itemgetter
from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.online.event_slice import EventSlice


class Delay(TypedDict):
    """How many nanoseconds longer than usual a rank took between two sites."""

    excess: float
    rank: int
    previous: int
    site: int
    off_cpu: bool  # it waited for a core for most of that time


_worst = partial(max, key=itemgetter("excess", "rank"))


class WorstDelays(TypedDict):
    burst: Annotated[Delay, _worst]
    call: Annotated[Delay, _worst]


def worst_delays(events: EventSlice, start: int, end: int) -> WorstDelays:
    inside = (events.end > start) & (events.begin < end)
    _, first, edge = np.unique(events.edges, return_index=True, return_inverse=True)
    labels, delays = events.labels, []
    preempted = events.of_bursts(1000.0 * np.maximum(labels["off_cpu"], 0) * ~labels["slept"], 0)
    for length in events.burst, events.end - events.start:
        counts = [np.bincount(edge, part & ~events.extra) for part in (inside, ~inside)]
        times = [np.bincount(edge, length * (part & ~events.extra)) for part in (inside, ~inside)]
        excess = times[0] - counts[0] * times[1] / np.maximum(counts[1], 1)
        worst = int(excess.argmax())
        delay = Delay(
            excess=float(excess[worst]),
            rank=events.reader.rank,
            previous=int(events.previous_sites[first[worst]]),
            site=int(events.sites[first[worst]]),
            off_cpu=bool(preempted[inside & (edge == worst)].sum() > excess[worst] / 2),
        )
        delays.append(delay)
    return WorstDelays(burst=delays[0], call=delays[1])
