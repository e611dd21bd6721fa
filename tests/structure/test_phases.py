"""Phases, their model, and signatures."""

from collections import defaultdict

import numpy as np
import pytest

from onlinetrace.structure import phases
from onlinetrace.structure.phases import Phases, Steps, Totals
from onlinetrace.structure.signature import Timeline, forecast

CALLS = {1: "MPI_Irecv", 2: "MPI_Send", 3: "MPI_Wait", 4: "MPI_Allreduce", 5: "MPI_Allreduce", 6: "MPI_Test"}
CALLS |= {7: "MPI_Sendrecv", 11: "MPI_Irecv", 12: "MPI_Wait"}


def halo(work=0.0):
    """Calls as (site, burst, time in the call)."""
    return [(1, work, 0), (2, 0, 1), (3, 0, 1)]


def totals_of(calls):
    sums = defaultdict(lambda: np.zeros(3))
    for before, (site, burst, call) in zip([calls[-1], *calls], calls, strict=False):
        sums[before[0], site] += (1, burst, burst + call)
    return Totals(*np.array(list(sums)).T, *np.array(list(sums.values())).T)


def steps_of(calls):
    sites, burst, call = np.array(calls).T
    pairs = list(zip(np.roll(sites, 1).astype(int).tolist(), sites.astype(int).tolist(), strict=True))
    return Steps(pairs, np.arange(len(calls)), np.arange(len(calls)) == 0, burst, burst + call)


def found(calls):
    """Each phase's weight and duration."""
    totals = totals_of(calls)
    anchors = phases.find_anchors(totals, CALLS)
    whole = phases.from_totals(totals, anchors)
    assert whole.time.sum() == pytest.approx(totals.time.sum())
    assert np.array(phases.from_steps(steps_of(calls), anchors)) == pytest.approx(np.array(whole), rel=0.005)
    return {
        anchor: (count, round(time / count)) for anchor, count, _, time in zip(anchors, *whole, strict=True)
    }


def test_collectives_end_phases():
    assert found([*halo(), (4, 20, 1), (5, 5, 2)] * 30) == {(-1, 4): (30, 23), (-1, 5): (30, 7)}


def test_long_bursts_begin_phases_in_a_loop_without_collectives():
    rebuild = [(7, 0, 3), (11, 0, 0), (12, 0, 1), *halo(90)]
    assert found([*halo(10) * 19, *rebuild] * 5) == {(3, 1): (95, 12), (12, 1): (5, 92)}


def test_a_loop_that_only_communicates_is_a_phase():
    assert list(found(halo() * 100).values()) == [(100, 2)]


def test_failed_polls_count_no_phase():
    assert list(found([(1, 0, 0), *[(6, 1, 1)] * 50, (4, 0, 1)] * 10)) == [(-1, 4)]


def test_the_published_efficiency_and_room():
    compute = np.array([1.203028e12, 5.770710e6, 1.239423e7, 1.236372e7])
    durations = np.array([1.203866e12, 4.956300e7, 5.042100e7, 1.697620e8])
    weights = np.array([291, 290, 292, 291])
    efficiency, share, room = phases.figures(compute, durations, weights, phases.model(durations, weights))
    assert 100 * efficiency == pytest.approx([99.930, 11.643, 24.581, 7.283], abs=0.001)
    # The source cuts these off after four decimals.
    assert np.floor(1e6 * share).tolist() == [999775, 41, 42, 140]
    assert np.floor(1e6 * room).tolist() == [695, 36, 31, 130]


def test_the_published_model_of_lammps():
    weights = np.array([604, 20, 7, 1, 1, 6, 1, 1])
    modelled = phases.model(np.array([43.70, 390.76, 42.07, 76.08, 184.26, 8.70, 228.13, 328.58]), weights)
    projected = phases.model(np.array([21.07, 199.55, 23.99, 35.57, 93.34, 3.5, 122.93, 171.39]), weights)
    assert (modelled, projected) == pytest.approx((35_373.74, 17_329.44))
    assert round(1 - modelled / 35_707.8, 3) == 0.009
    assert round(35_707.8 / projected, 2) == 2.06


def timed(counts, times):
    return Phases(np.array(counts, float), np.zeros(len(counts)), np.array(times, float))


def test_a_signature_times_each_phase_and_scales_those_not_seen():
    base = Timeline(timed([100, 100, 10], [100, 100, 50]), [])
    result = forecast(base, timed([2, 2, 0], [9, 9, 0]), timed([10, 10, 0], [17, 33, 0]))
    assert result.scaled == pytest.approx(50 * 2)
    assert result.remaining == pytest.approx(90 * 1 + 90 * 3 + 50 * 2)
    assert result.progress == pytest.approx(20 / 250)


def test_a_signature_knows_that_a_phase_gets_longer_later():
    base = Timeline(timed([200], [400]), [timed([100], [100]), timed([100], [300])])
    assert forecast(base, timed([0], [0]), timed([20], [40])).remaining == pytest.approx(800 - 40)


def test_no_forecast_before_a_phase_has_repeated():
    assert forecast(Timeline(timed([100], [100]), []), timed([0], [0]), timed([1], [5])) is None
