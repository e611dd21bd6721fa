"""Cutting to a budget, with sizes whose best cut is known."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.structure.fitting import Claim, Cut, fewer_ranks, largest_cut, most_steps, share


@pytest.mark.parametrize(("room", "steps"), [(109, 0), (110, 1), (475, 37), (10**6, 50)])
def test_the_most_steps_that_fit_are_kept(room, steps):
    assert most_steps(lambda count: 100 + 10 * count, 50, room) == steps


def test_bytes_that_come_all_at_once_take_few_tries():
    tried = []

    def size(steps):
        tried.append(steps)
        return 0 if steps < 7000 else 10**9

    assert most_steps(size, 10_000, 5000) == 6999
    assert len(tried) == len(set(tried)) < 60


def test_ranks_shrink_in_proportion_and_never_below_the_fewest():
    assert fewer_ranks(100, 0.25, 2) == 25
    assert fewer_ranks(100, 0.999, 2) == 90
    assert fewer_ranks(100, 0.001, 2) == 2
    assert fewer_ranks(2, 0.5, 2) is None


@pytest.mark.parametrize(
    ("room", "cut"), [(10**6, Cut(20, 64)), (2000, Cut(3, 64)), (320, Cut(1, 32)), (19, None)]
)
def test_ranks_go_only_if_one_step_is_too_large(room, cut):
    assert largest_cut(lambda steps, ranks: 10 * steps * ranks, Cut(20, 64), 2, room) == cut


def test_each_claim_gets_a_step_and_the_rest_goes_by_weight():
    claims = [Claim(lambda steps: 10 * steps, 1000, weight) for weight in (3, 1, 0)]
    assert share(claims, 430) == [31, 11, 1]
    assert share(claims, 25) == [1, 1, 0]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 50), st.integers(1, 50), st.integers(1, 40), st.floats(0, 1)), max_size=4
    ),
    st.integers(-10, 3000),
)
def test_shares_stay_within_the_budget_and_leave_no_room(shapes, budget):
    claims = [Claim(lambda n, a=a, b=b: a + b * n, steps, weight) for a, b, steps, weight in shapes]
    steps = share(claims, budget)
    used = sum(claim.size(n) for claim, n in zip(claims, steps, strict=True) if n)
    assert used <= max(budget, 0)
    for claim, n in zip(claims, steps, strict=True):
        assert n == claim.steps or used + claim.size(n + 1) - (claim.size(n) if n else 0) > 0.995 * budget
