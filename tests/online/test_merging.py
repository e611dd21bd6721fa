"""A reply's type says how each of its fields is merged."""

from typing import Annotated, TypedDict

import pytest

from onlinetrace.online import merging


class Inner(TypedDict):
    time: Annotated[float, sum]


class Outer(TypedDict):
    team: Annotated[int, max]
    peak: Annotated[int | None, max]
    lowest: Annotated[int, min] | None
    counts: Annotated[dict[str, int], merging.by_key(sum)]
    always: Inner
    sometimes: Inner | None


def test_each_field_is_merged_by_its_own_rule() -> None:
    merge = merging.of(Outer)
    one = Outer(team=2, peak=None, lowest=5, counts={"a": 1}, always=Inner(time=1), sometimes=None)
    two = Outer(team=4, peak=None, lowest=3, counts={"a": 2, "b": 1}, always=Inner(time=2), sometimes=None)
    three = Outer(team=3, peak=7, lowest=None, counts={}, always=Inner(time=4), sometimes=Inner(time=8))
    assert merge([one, two]) == Outer(
        team=4, peak=None, lowest=3, counts={"a": 3, "b": 1}, always=Inner(time=3), sometimes=None
    )
    assert merge([merge([one, two]), three]) == Outer(
        team=4, peak=7, lowest=3, counts={"a": 3, "b": 1}, always=Inner(time=7), sometimes=Inner(time=8)
    )


def test_a_field_without_a_rule_is_refused_at_once() -> None:
    class Forgetful(TypedDict):
        parts: list[Inner]

    with pytest.raises(TypeError, match=r"Forgetful\.parts"):
        merging.of(Forgetful)
