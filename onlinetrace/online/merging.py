"""Ways to merge the values that leaves send. A rule takes a non-empty list, and may be given its own results."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from onlinetrace.arrays import sum_by_key
from onlinetrace.model import rank_sets

Rule = Callable[[list[Any]], Any]


def fields(**rules: Rule) -> Rule:
    """For dictionaries: a rule for each key. None stands for nothing to say."""

    def merge(values: list[dict[str, Any]]) -> dict[str, Any]:
        given = {name: [value[name] for value in values if value[name] is not None] for name in rules}
        return {name: rule(given[name]) if given[name] else None for name, rule in rules.items()}

    return merge


def by_key(rule: Rule) -> Rule:
    """For dictionaries whose keys differ from leaf to leaf."""

    def merge(values: list[dict[Any, Any]]) -> dict[Any, Any]:
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: rule([value[key] for value in values if key in value]) for key in keys}

    return merge


def pairwise(merge: Callable[[Any, Any], Any]) -> Rule:
    return lambda values: reduce(merge, values)


def tables(*labels: str) -> Rule:
    return lambda values: sum_by_key(values, labels)


def first(values: list[Any]) -> Any:
    return values[0]


def ranks(values: list[bytes]) -> bytes:
    return rank_sets.union(*values)
