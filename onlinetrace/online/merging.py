"""Ways to merge the values that leaves send. A rule takes a non-empty list, and may be given its own results."""

from collections.abc import Callable
from functools import reduce
from operator import ior, itemgetter
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints, is_typeddict

from onlinetrace.arrays import sum_by_key
from onlinetrace.model import rank_sets

Rule = Callable[[list[Any]], Any]
Reply = TypeVar("Reply")


def of(reply: type[Reply]) -> Callable[[list[Reply]], Reply]:
    """The rule for a TypedDict whose fields state their own, as in `team: Annotated[int, max]`.

    A field that is itself such a TypedDict needs none. Any field may be None, for nothing to say.
    """
    hints = get_type_hints(reply, include_extras=True)
    return _by_field({name: _rule_in(hint, f"{reply.__name__}.{name}") for name, hint in hints.items()})


def _rule_in(hint: Any, field: str) -> Rule:
    for option in (hint, *get_args(hint)) if type(None) in get_args(hint) else (hint,):
        if get_origin(option) is Annotated:
            rule: Rule = get_args(option)[-1]
            return rule
        if is_typeddict(option):
            return of(option)
    raise TypeError(f"{field} does not say how it is merged")


def _by_field(rules: dict[str, Rule]) -> Rule:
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


def united(values: list[dict[Any, Any]]) -> dict[Any, Any]:
    """For dictionaries in which a key means the same everywhere."""
    return reduce(ior, values, {})


def pairwise(merge: Callable[[Any, Any], Any]) -> Rule:
    return lambda values: reduce(merge, values)


def tables(*labels: str) -> Rule:
    return lambda values: sum_by_key(values, labels)


def first(values: list[Any]) -> Any:
    return values[0]


def largest(field: str) -> Rule:
    """For dictionaries: the one that has most of a field."""
    return lambda values: max(values, key=itemgetter(field))


def ranks(values: list[bytes]) -> bytes:
    return rank_sets.union(*values)
