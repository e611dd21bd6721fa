"""How much a time would differ if the run were repeated, and the interval that this gives a ratio.

Only repeats show that noise. What varies within a run is no more than a floor for it, since a machine can be
slower for a whole run.

A cluster's floor is judged from its own windows. Neighbouring ones are not independent: a machine's speed
drifts over seconds and minutes. So they are pooled into a few blocks, and the whole run is taken to be as
uncertain as one block. The first seconds are left out: the program sets itself up, and so do we.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from onlinetrace.compare.run import START_UP, Run
from onlinetrace.model.detail import WindowSums

CONFIDENCE, DEVIATIONS = 0.95, 1.96  # that share of normal values is within so many deviations of the mean
# What changes between runs but not within one, such as the layout of memory. No window can show it.
UNSEEN = 0.01
_BLOCKS, FEWEST_BLOCKS = 5, 3

Interval = tuple[float, float]
# The runs that show a side's noise: its repeats, and earlier runs of its program.
References = tuple[list[Run], list[Run]]


@dataclass(frozen=True)
class Noise:
    deviation: float  # of the logarithm of the time
    freedom: float  # the degrees of freedom of that estimate


def of_clusters(run: Run, ids: list[int]) -> Noise | None:
    """From the mean duration of these clusters' bursts in each window."""
    windows = _steady_windows(run)
    rows = [(kind, *_sums([window], ids)) for kind, window in windows]
    # A short run must keep some of its start-up to have enough windows.
    early = sum(window.start < START_UP for _, window in windows)
    return next(filter(None, (_scatter(rows[first:]) for first in range(early, -1, -1))), None)


def settled_duration(run: Run, ids: list[int]) -> float | None:
    """These clusters' mean burst after start-up, or after as much of it as leaves a quarter of them."""
    windows = run.detail.windows
    for early in range(sum(window.start < START_UP for window in windows), -1, -1):
        time, count = _sums(windows[early:], ids)
        if count and 4 * count >= _sums(windows, ids)[1]:
            return time / count
    return None


def _sums(windows: list[WindowSums], ids: list[int]) -> tuple[float, float]:
    clusters = [cluster for window in windows for cluster in window.clusters if cluster.id in ids]
    return sum(cluster.time for cluster in clusters), sum(cluster.count for cluster in clusters)


def between_runs(references: References, time: Callable[[Run], float | None]) -> Noise | None:
    return _largest(*(_of_repeats([t for t in map(time, runs) if t and t > 0]) for runs in references))


def _of_repeats(times: list[float]) -> Noise | None:
    return Noise(float(np.log(times).std(ddof=1)), len(times) - 1) if len(times) >= FEWEST_BLOCKS else None


def of_sides(between: list[Noise | None], within: list[Noise | None]) -> list[Noise | None]:
    """For one run of each of two sides. A side without repeats is taken to be as noisy as the other."""
    first, second = between
    if (known := first or second) and (not first or not second or first == second):
        between = [replace(known, freedom=known.freedom / 2)] * 2  # one estimate, used twice
    return [_largest(*of_side) for of_side in zip(between, within, strict=True)]


def _largest(*noises: Noise | None) -> Noise | None:
    return max(filter(None, noises), key=lambda noise: noise.deviation, default=None)


def interval(ratio: float, *noises: Noise | None, runs: int = 1) -> Interval | None:
    """Welch's interval for a ratio with these independent noises, each side being the mean of so many runs.

    A noise that is not known is taken to be like the others.
    """
    known = [noise for noise in noises if noise]
    if not known:
        return None
    part = len(noises) / len(known)
    variance = part * sum(noise.deviation**2 for noise in known)
    doubt = part**2 * sum(noise.deviation**4 / noise.freedom for noise in known)
    seen = float(stdtrit(variance**2 / doubt, (1 + CONFIDENCE) / 2)) * math.sqrt(variance) if doubt else 0
    half = math.hypot(seen, DEVIATIONS * math.sqrt(2 / runs) * UNSEEN)
    return ratio * math.exp(-half), ratio * math.exp(half)


def excludes(interval: Interval | None, value: float) -> bool | None:
    return None if interval is None else not interval[0] <= value <= interval[1]


def claim(
    interval: Interval | None, different: bool | None, is_repeated: bool
) -> tuple[Interval | None, bool | None]:
    """Without repeats, the interval is only as wide as the runs varied within themselves, and so too narrow.

    A gap inside it is still no difference. Of one beyond it, nothing is known.
    """
    return (interval, different) if is_repeated else (None, False if different is False else None)


def _steady_windows(run: Run) -> list[tuple[int, WindowSums]]:
    """Windows with the kind of work in them. A stage that changed only in speed is noise, not a new kind."""
    stages: list[tuple[float, int | None]] = []
    for stage in run.report.stages:
        kind = stages[-1][1] if stages and stage.speed_only else stage.behaviour
        stages.append((stage.start, kind if stage.role == "main" else None))
    windows = []
    for window in run.detail.windows:
        middle = (window.start + window.end) / 2
        kinds = [kind for start, kind in stages if start <= middle] or [kind for _, kind in stages[:1]] or [0]
        if kinds[-1] is not None:
            windows.append((kinds[-1], window))
    return windows


def _scatter(rows: list[tuple[int, float, float]]) -> Noise | None:
    """Each row is a window's kind of work, its time and its amount of work."""
    rows = [row for row in rows if row[1] > 0 and row[2] > 0]
    sums: dict[int, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for kind, time, work in rows:
        sums[kind][0] += time
        sums[kind][1] += work
    if len(rows) - len(sums) < FEWEST_BLOCKS - 1:
        return None
    times = np.array([time for _, time, _ in rows])
    expected = np.array([work * sums[kind][0] / sums[kind][1] for kind, _, work in rows])
    block = ((times.cumsum() - times / 2) / times.sum() * _BLOCKS).astype(int)
    if len(times) <= _BLOCKS:  # windows grow, and a long one would leave too few blocks
        block = np.arange(len(times))
    took, due = np.bincount(block, times), np.bincount(block, expected)
    took, due = took[took > 0], due[took > 0]
    if len(took) < FEWEST_BLOCKS:
        return None
    variance = np.average(np.log(took / due) ** 2, weights=took) * len(took) / (len(took) - 1)
    return Noise(math.sqrt(variance), len(took) - 1)
