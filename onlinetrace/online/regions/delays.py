"""Where a thread lost time in a slow iteration."""

from typing import Any

import numpy as np

from onlinetrace.online.event_slice import EventSlice


def worst_delays(events: EventSlice, start: int, end: int) -> dict[str, Any]:
    inside = (events.end > start) & (events.begin < end)
    _, first, edge = np.unique(events.edges, return_index=True, return_inverse=True)
    labels, found = events.labels, {}
    preempted = events.of_bursts(1000.0 * np.maximum(labels["off_cpu"], 0) * ~labels["slept"], 0)
    for name, length in (("burst", events.burst), ("call", events.end - events.start)):
        counts = [np.bincount(edge, part & ~events.extra) for part in (inside, ~inside)]
        times = [np.bincount(edge, length * (part & ~events.extra)) for part in (inside, ~inside)]
        excess = times[0] - counts[0] * times[1] / np.maximum(counts[1], 1)
        worst = int(excess.argmax())
        sites = int(events.previous_sites[first[worst]]), int(events.sites[first[worst]])
        off_cpu = preempted[inside & (edge == worst)].sum() > excess[worst] / 2
        found[name] = [float(excess[worst]), events.reader.rank, *sites, bool(off_cpu)]
    return found
