"""Predicts a run's time from a base run's phases, once some of them have been timed."""

from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.structure.phases import Phases

_ENOUGH = 3  # occurrences to time a phase by


class Forecast(NamedTuple):
    remaining: float  # seconds
    scaled: float  # the part of `remaining` in phases that have not been timed
    progress: float  # the share of the base run that has been matched
    overrun: float  # the time of occurrences beyond the base run's, as a share of the base run


class Timeline:
    """How long each phase of the base run had taken, on one rank, by each of its occurrences.

    `stages` are in order. They tell apart the durations of one phase in different behaviours, and are
    stretched to the totals of the `whole` run, since some of it is in no stage.
    """

    def __init__(self, whole: Phases, stages: list[Phases]) -> None:
        self.whole = whole
        none = np.zeros((1, len(whole.count)))
        counts = np.vstack([none, *(stage.count for stage in stages)]).cumsum(axis=0)
        times = np.vstack([none, *(stage.time for stage in stages)]).cumsum(axis=0)
        staged = (2 * counts[-1] > whole.count) & (times[-1] > 0)
        even = np.linspace(0, 1, len(counts) + 1)[:, None]

        def stretched(sums: Array, total: Array) -> Array:
            shares = np.vstack([sums, sums[-1]]) / np.where(staged, sums[-1], 1)
            return np.asarray(np.where(staged, shares, even) * total).T

        self._counts, self._times = stretched(counts, whole.count), stretched(times, whole.time)

    def time_until(self, counts: Array) -> Array:
        return np.array([np.interp(*phase) for phase in zip(counts, self._counts, self._times, strict=True)])


def forecast(base: Timeline, earlier: Phases, now: Phases) -> Forecast | None:
    """Phases are timed between `earlier` and `now`, which leaves out the start. None until one has been."""
    whole, done = base.whole, base.time_until(now.count)
    expected, taken = done - base.time_until(earlier.count), now.time - earlier.time
    timed = (now.count - earlier.count >= _ENOUGH) & (expected > 0)
    if not timed.any():
        return None
    left = whole.time - done
    scaled = float(left[~timed].sum() * taken[timed].sum() / expected[timed].sum())
    remaining = float(np.sum(left[timed] * taken[timed] / expected[timed])) + scaled
    beyond = np.maximum(now.count / np.maximum(whole.count, 1e-9) - 1, 0) @ whole.time
    return Forecast(remaining, scaled, float(done.sum() / whole.time.sum()), float(beyond / whole.time.sum()))
