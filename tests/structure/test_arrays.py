"""The array tools that have loops in C, against NumPy's own."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from onlinetrace import arrays


@pytest.fixture(params=[(0, 1), (1, 1), (500, 9), (30_000, 20_000), (500, 2**62)], ids=str)
def values(request):
    count, limit = request.param
    return np.random.default_rng(0).integers(-limit, limit, count)


def test_groups_rise_with_their_column_and_give_their_first_rows(values):
    _, first, group = np.unique(values, return_index=True, return_inverse=True)
    assert_equal(arrays.groups(values), (group, first))


def test_bounds_passed(values):
    for bounds in np.sort(values[::7]), values[:0]:
        assert_equal(arrays.bounds_passed(bounds, values), np.searchsorted(bounds, values, "right"))


def test_orders_are_stable(values):
    assert_equal(arrays.stable_order(values), np.argsort(values, kind="stable"))
    keys = values % 5
    starts = np.searchsorted(np.sort(keys), range(6))
    assert_equal(arrays.order_by_counting(keys, 5), (np.argsort(keys, kind="stable"), starts))


@pytest.mark.parametrize("kind", [np.int64, float])
def test_the_largest_of_a_group_is_its_last(values, kind):
    group, values = np.arange(len(values)) % 3, values.astype(kind)
    rows = [np.flatnonzero(group == number).tolist() for number in range(4)]
    expected = [max(members, key=lambda row: (values[row], row), default=-1) for members in rows]
    assert arrays.largest(group, values, 4).tolist() == expected


@pytest.mark.parametrize("key", [-1, 2])
def test_a_key_out_of_range_is_refused(key):
    with pytest.raises(IndexError):
        arrays.largest(np.array([key]), np.array([0]), 2)
    with pytest.raises(IndexError):
        arrays.order_by_counting(np.array([key]), 2)
