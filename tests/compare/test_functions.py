"""Functions that only one report lists."""

import pytest

from onlinetrace.compare.functions import compare_functions
from tests.compare.synthetic import make


def run_with(**shares):
    functions = [
        {"name": name, "share": share, "error": 0.0, "samples": 100} for name, share in shares.items()
    ]
    return make(elapsed=100, functions=functions, breakdown={"compute": 1})


@pytest.mark.parametrize(
    ("other", "gap"),
    [
        ({"first": 0.5, "second": 0.3}, 0),
        ({"first": 0.5, "second": 0.5}, -20),
        ({"first": 0.5, "second": 0.05}, -15),
    ],
)
def test_the_gap_is_the_least_that_it_can_be(other, gap):
    rows = compare_functions(run_with(first=0.5, second=0.3, third=0.2), run_with(**other))
    (third,) = (row for row in rows if row.name == "third")
    assert (third.b, third.change, third.gap) == (None, None, pytest.approx(gap))
