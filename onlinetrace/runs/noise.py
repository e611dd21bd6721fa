"""How much a time would differ if the run were repeated, judged from its own windows.

Neighbouring windows are not independent: a machine's speed drifts over seconds and minutes. Dividing their
scatter by the root of their number would promise far too much. So windows are pooled into a few blocks, and
the whole run is taken to be as uncertain as one block.

The first seconds are different: the program sets itself up, and the front-end's start competes for a CPU.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from onlinetrace.runs.run import START_UP, Json, Run

CONFIDENCE = 0.95
# What changes between runs but not within one, such as the layout of memory. No window can show it.
UNSEEN = 0.01
_BLOCKS, _FEWEST_BLOCKS = 5, 3
# The share of what start-up lost against the later windows that is taken to vary from run to run.
_START_VARIES = 0.15


@dataclass(frozen=True)
class Noise:
    deviation: float  # of the logarithm of the time
    freedom: int  # the degrees of freedom of that estimate


def of_run(run: Run) -> Noise | None:
    """From the time that each window took for the work done in it."""
    # A burst's work is the mean of all between its two calls, or a slow spell would pass for other work.
    means = {
        (e["previous"], e["site"]): e["burst_time"] / e["count"] for e in run.detail["edges"] if e["count"]
    }
    work = {c["id"]: means.get((c["previous"], c["site"]), 0) for c in run.report["clusters"]}
    rows = []
    for kind, window in _steady_windows(run):
        # Counted as bursts and calls end, like the work, so that an edge which cuts one is not noise.
        seconds = window["compute"] + window["mpi"]
        done = sum(work.get(cluster["id"], 0) * cluster["count"] for cluster in window["clusters"])
        if not work and window.get("iteration_time"):
            done = seconds / window["iteration_time"]
        rows.append((kind, seconds, done))
    early, later = _after_start_up(run, rows)
    if later is None:
        return None
    times, amounts = np.array([row[1:] for row in rows]).T
    lost = times[:early].sum() - amounts[:early].sum() * times[early:].sum() / amounts[early:].sum()
    return Noise(math.hypot(later.deviation, _START_VARIES * max(0, lost) / times.sum()), later.freedom)


def of_clusters(run: Run, ids: list[int]) -> Noise | None:
    """From the mean duration of these clusters' bursts in each window."""
    rows = [(kind, *_sums([window], ids)) for kind, window in _steady_windows(run)]
    return _after_start_up(run, rows)[1]


def settled_duration(run: Run, ids: list[int]) -> float | None:
    """These clusters' mean burst after start-up, or after as much of it as leaves a quarter of them."""
    windows = run.detail["windows"]
    for early in range(sum(window["start"] < START_UP for window in windows), -1, -1):
        time, count = _sums(windows[early:], ids)
        if count and 4 * count >= _sums(windows, ids)[1]:
            return time / count
    return None


def _after_start_up(run: Run, rows: list[tuple[int, float, float]]) -> tuple[int, Noise | None]:
    """How many of the steady windows are left out as start-up, and the scatter of the others.

    A short run must keep some of its start-up to have enough windows.
    """
    for early in range(sum(window["start"] < START_UP for _, window in _steady_windows(run)), -1, -1):
        if noise := _scatter(rows[early:]):
            return early, noise
    return 0, None


def _sums(windows: list[Json], ids: list[int]) -> tuple[float, float]:
    clusters = [cluster for window in windows for cluster in window["clusters"] if cluster["id"] in ids]
    return sum(cluster["time"] for cluster in clusters), sum(cluster["count"] for cluster in clusters)


def of_repeats(times: list[float]) -> Noise | None:
    return Noise(float(np.log(times).std(ddof=1)), len(times) - 1) if len(times) >= _FEWEST_BLOCKS else None


def interval(ratio: float, first: Noise | None, second: Noise | None) -> list[float] | None:
    """Welch's interval for a ratio of two times. A run too short to show its noise borrows the other's."""
    both = [noise for noise in (first or second, second or first) if noise]
    if not both:
        return None
    variance = sum(noise.deviation**2 for noise in both)
    doubt = sum(noise.deviation**4 / noise.freedom for noise in both) * (1 if first and second else 2)
    seen = float(stdtrit(variance**2 / doubt, (1 + CONFIDENCE) / 2)) * math.sqrt(variance) if doubt else 0
    half = math.hypot(seen, 1.96 * math.sqrt(2) * UNSEEN)
    return [ratio * math.exp(-half), ratio * math.exp(half)]


def _steady_windows(run: Run) -> list[tuple[int, Json]]:
    """Windows with the kind of work in them. A stage that changed only in speed is noise, not a new kind."""
    stages: list[tuple[float, int | None]] = []
    for stage in run.report["stages"]:
        kind = stages[-1][1] if stages and stage.get("speed_only") else stage["behaviour"]
        stages.append((stage["start"], kind if stage.get("role", "main") == "main" else None))
    windows = []
    for window in run.detail["windows"]:
        middle = (window["start"] + window["end"]) / 2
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
    if len(rows) - len(sums) < _FEWEST_BLOCKS - 1:
        return None
    times = np.array([time for _, time, _ in rows])
    expected = np.array([work * sums[kind][0] / sums[kind][1] for kind, _, work in rows])
    block = ((times.cumsum() - times / 2) / times.sum() * _BLOCKS).astype(int)
    if len(times) <= _BLOCKS:  # windows grow, and a long one would leave too few blocks
        block = np.arange(len(times))
    took, due = np.bincount(block, times), np.bincount(block, expected)
    took, due = took[took > 0], due[took > 0]
    if len(took) < _FEWEST_BLOCKS:
        return None
    variance = np.average(np.log(took / due) ** 2, weights=took) * len(took) / (len(took) - 1)
    return Noise(math.sqrt(variance), len(took) - 1)
