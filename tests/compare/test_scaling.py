import numpy as np
import pytest
from pytest import approx

from onlinetrace.compare.scaling import scaling
from onlinetrace.errors import InputError
from tests.compare.synthetic import Kernel, make


def strong(ranks, speed=1.0, **more):
    """Every rank repeats the serial tenth."""
    kernels = [Kernel(0.001, "MPI_Bcast", wait=0), Kernel(0.009 / ranks, wait=0)]
    return make(kernels, [speed] * 10, ranks, **more)


def weak(ranks):
    """Only rank 0 does the serial tenth, and the others wait."""
    kernels = [Kernel(0.001 / ranks, "MPI_Bcast", wait=0.001 - 0.001 / ranks), Kernel(0.009, wait=0)]
    return make(kernels, ranks=ranks, command=["./app", str(ranks)])


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize("sizes", [(1, 2, 4, 8), (16, 4, 2)])
def test_amdahl_gives_the_textbook_figure(sizes):
    result = scaling([strong(ranks) for ranks in sizes], at=[20])
    assert (result.kind, result.serial_fraction, result.warnings) == ("strong", approx(0.1), [])
    assert [run.ranks for run in result.runs] == sorted(sizes)
    assert strong(1).elapsed / result.extrapolation[0].elapsed == approx(6.9, abs=0.01)


def test_the_factors_and_the_part_that_stops_scaling():
    result = scaling([strong(ranks, build=ranks) for ranks in (1, 2, 8)])
    last = result.runs[-1]
    assert (last.speedup, last.efficiency) == approx((8 / 1.7, 1 / 1.7))
    assert [last.pop.overall, last.pop.computation_scaling] == approx([1 / 1.7] * 2)
    assert last.pop.transfer is None
    first, *others = result.parts
    assert (first.ids, first.stops_at, first.lost) == ([1], 2, approx(0.7 / 1.7))
    assert not any(part.stops_at for part in others)


def test_gustafson():
    result = scaling([weak(ranks) for ranks in (1, 2, 4, 8)])
    assert (result.kind, result.fit.law, result.serial_fraction) == (
        "weak",
        "gustafson",
        approx(0.1),
    )
    assert (result.runs[-1].speedup, result.runs[-1].efficiency) == approx((8, 1))
    assert result.parts[0].name == "MPI_Bcast"


def test_intervals_hold_the_truth():
    random = np.random.default_rng(0)
    hits, widths = [], []
    for _ in range(200):
        result = scaling([strong(ranks, random.normal(1, 0.02)) for ranks in (1, 2, 4, 8)], at=[32])
        truths = (0.1, strong(32, random.normal(1, 0.02)).elapsed)
        intervals = (result.fit.interval, result.extrapolation[0].interval)
        hits.append([low <= truth <= high for truth, (low, high) in zip(truths, intervals, strict=True)])
        widths.append(np.ptp(intervals, axis=1) / truths)
    assert (np.mean(hits, axis=0) >= 0.9).all()
    # A wide enough interval holds anything. These must tell a tenth from 5%, and the time to a quarter.
    assert (np.median(widths, axis=0) < (1, 0.5)).all()


def test_two_sizes_get_no_fit_however_often_they_ran():
    result = scaling([strong(1), strong(2, 3), strong(2), strong(2, 0.9), strong(4, state="interrupted")])
    assert (result.serial_fraction, result.fit, result.extrapolation) == (None, None, [])
    assert codes(result) == ["unfinished", "no_fit"]
    assert (result.runs[1].repeats, result.runs[1].speedup) == (3, approx(1 / 0.55))


def test_a_law_that_does_not_fit_is_not_extrapolated():
    result = scaling([strong(1), strong(2), strong(4), strong(8, 2.5)], "strong")
    assert (codes(result), result.extrapolation) == (["poor_fit"], [])


def test_one_command_that_does_not_scale_is_not_quietly_called_weak():
    runs = [make(ranks=ranks) for ranks in (1, 2, 4)]
    assert codes(scaling(runs)) == ["kind_in_doubt"]
    assert scaling(runs, "strong").serial_fraction == approx(1)


def test_one_size_is_refused():
    with pytest.raises(InputError, match="two different numbers of ranks"):
        scaling([strong(2), strong(2)])
