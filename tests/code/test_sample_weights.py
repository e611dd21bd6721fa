"""Samples that were taken at different rates."""

import json

import numpy as np
import pytest

from onlinetrace.online.samples.figures import share_error
from tests.code.sources import PROGRAMS
from tests.support import jobs
from tests.support.running import trace


def test_shares_hold_when_the_rate_drops_after_ten_seconds(tmp_path):
    """Counting the samples alike would give `late` about 15 points too little."""
    traced = trace(tmp_path, jobs.build(PROGRAMS / "two_parts.c", tmp_path), ranks=1)
    early, late = map(float, traced.printed.split())
    shares = {function["name"]: function["share"] for function in traced.report["functions"]}
    assert shares["late"] == pytest.approx(late / (early + late), abs=0.06)
    assert shares["early"] == pytest.approx(early / (early + late), abs=0.06)
    sampled = json.loads((traced.folder / "detail.json").read_text())["samples"]["time"]
    assert sampled == pytest.approx(early + late, rel=0.25)


@pytest.mark.parametrize(
    ("heavy", "in_light", "in_heavy"),
    [(200, 0.3, 0.3), (200, 0, 0.3), (200, 1, 0.7), (2000, 0.3, 0), (2000, 0.02, 0.002), (50, 0, 0.5)],
)
def test_the_error_covers_the_true_share_whichever_samples_a_function_is_in(heavy, in_light, in_heavy):
    """5,000 light samples, and some that weigh five times as much. The function has a part of each kind."""
    counts, weights = np.array([5000, heavy]), np.array([1, 5]) / (5000 + 5 * heavy)
    parts = np.array([in_light, in_heavy])
    hits = np.random.default_rng(0).binomial(counts, parts, (2000, 2))
    misses = np.abs(hits @ weights - (counts * parts) @ weights)
    errors = [share_error(own @ weights, own @ weights**2, counts @ weights**2) for own in hits]
    assert np.mean(misses <= errors) >= 0.94


def test_the_error_of_equal_samples_is_the_textbook_one():
    assert share_error(0.5, 5000 / 10_000**2, 1 / 10_000) == pytest.approx(1.96 * 0.005, rel=0.001)
    assert share_error(1, 1 / 100, 1 / 100) > 0
