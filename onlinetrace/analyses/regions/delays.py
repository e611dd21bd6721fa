"""Where a thread lost time in a slow iteration."""

from typing import Any

import numpy as np

from onlinetrace.analyses.stretch import Stretch


def worst_delays(stretch: Stretch, start: int, end: int) -> dict[str, Any]:
    inside = (stretch.end > start) & (stretch.begin < end)
    _, first, edge = np.unique(stretch.edges, return_index=True, return_inverse=True)
    labels, found = stretch.labels, {}
    preempted = stretch.of_bursts(1000.0 * np.maximum(labels["off_cpu"], 0) * ~labels["slept"], 0)
    for name, length in (("burst", stretch.burst), ("call", stretch.end - stretch.start)):
        counts = [np.bincount(edge, part & ~stretch.extra) for part in (inside, ~inside)]
        times = [np.bincount(edge, length * (part & ~stretch.extra)) for part in (inside, ~inside)]
        excess = times[0] - counts[0] * times[1] / np.maximum(counts[1], 1)
        worst = int(excess.argmax())
        sites = int(stretch.previous_sites[first[worst]]), int(stretch.sites[first[worst]])
        off_cpu = preempted[inside & (edge == worst)].sum() > excess[worst] / 2
        found[name] = [float(excess[worst]), stretch.tape.rank, *sites, bool(off_cpu)]
    return found
