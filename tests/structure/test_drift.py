"""Drift in made-up series of iteration times. A series is a function of the share of the run that has passed."""

import numpy as np
import pytest

from onlinetrace.structure.drift import Trend

SECOND = 1e9


def followed(length_at, seconds=60, noise=0.0, seed=0, samples=240):
    """The trend after each of 20 windows has been added."""
    share = (np.arange(samples) + 0.5) / samples
    lengths = length_at(share) * np.exp(np.random.default_rng(seed).normal(0, noise, samples))
    trend = Trend()
    for window in np.array_split(np.arange(samples), 20):
        trend.add(share[window] * seconds * SECOND, lengths[window])
    return trend


DRIFTS = {
    "steadily": (lambda x: 2 + 8 * x, 2, 10),
    "by a constant factor": (lambda x: 2 * 5**x, 2, 10),
    "downwards": (lambda x: 10 - 8 * x, 10, 2),
    "by half": (lambda x: 2 + x, 2, 3),
    "only at the end": (lambda x: np.interp(x, [0.85, 1], [2, 6]), 2, 6),
    "only at the start": (lambda x: np.interp(x, [0, 0.15], [2, 6]), 2, 6),
    "in many small steps": (lambda x: 2 + np.floor(12 * x) / 2, 2, 7.5),
}


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize(("length_at", "first", "last"), DRIFTS.values(), ids=DRIFTS)
def test_a_drift_is_found_with_its_size(length_at, first, last, noise):
    (drift,) = followed(length_at, noise=noise).drifts
    assert (drift.first, drift.last) == pytest.approx((first, last), rel=0.12)


def test_growth_and_then_fall_are_two_drifts():
    up, down = followed(lambda x: np.interp(x, [0, 0.5, 1], [2, 8, 2])).drifts
    assert up.first < 2.2 and up.last > 7 and down.first > 7 and down.last < 2.2


STEADY = {
    "constant": lambda x: 2 + 0 * x,
    "a step": lambda x: np.where(x < 0.4, 2, 10),
    "three steps": lambda x: 2 * 1.5 ** np.floor(4 * x),
    "a slow spell": lambda x: np.where(abs(x - 0.5) < 0.2, 3.4, 2),
    "a machine that warms up": lambda x: 2 + 0.2 * x,
}


@pytest.mark.parametrize("length_at", STEADY.values(), ids=STEADY)
def test_steps_and_noise_are_no_drift(length_at):
    for seed, noise in enumerate([0, 0.01, 0.03, 0.1, 0.1]):
        assert not followed(length_at, noise=noise, seed=seed).drifts


def test_a_machine_that_is_busy_in_spells_is_no_drift():
    for seed in range(30):
        random = np.random.default_rng(seed)
        changes, speeds = np.sort(random.random(12)), random.uniform(1, 1.7, 13)
        trend = followed(lambda x: speeds[np.searchsorted(changes, x)], noise=0.02, seed=seed)  # noqa: B023
        assert not trend.drifts


def test_a_large_drift_is_remembered_through_a_long_run():
    trend = followed(lambda x: 2 + 8 * x, seconds=20)
    for hour in range(10):
        trend.add((20 + 3600 * (hour + np.linspace(0.001, 1, 400))) * SECOND, np.full(400, 10.0))
    (drift,) = trend.drifts
    assert (drift.first, drift.last) == pytest.approx((2, 10), rel=0.05)
