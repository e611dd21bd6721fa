"""Copies records with their texts changed. Each text is found by its type, as texts.py defines them."""

from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

R = TypeVar("R", bound=Struct)
Change = Callable[[Any], Any]


class Rewriter:
    """`by_type` changes every value of a type, such as `Host`, wherever it is in a record.

    `by_record` then corrects the records of a class or its subclasses. It is given each as it was, and its copy.
    Records that can hold nothing to change are not copied.
    """

    def __init__(
        self,
        by_type: Mapping[object, Change],
        by_record: Mapping[type, Callable[[Any, Any], Any]] | None = None,
    ) -> None:
        self._by_type, self._by_record = by_type, by_record or {}
        self._by_class: dict[type, Change] = {}

    def __call__(self, record: R) -> R:
        # A field may hold a subclass of its type, with further texts, so the record's own class decides.
        if (kind := type(record)) not in self._by_class:
            self._by_class[kind] = self._of_class(kind)
        copy: R = self._by_class[kind](record)
        return copy

    def _of_class(self, kind: Any) -> Change:
        fields = {name: change for name, hint in _hints(kind).items() if (change := self._of_type(hint))}
        corrections = [correct for base, correct in self._by_record.items() if issubclass(kind, base)]
        with_fields = replace if issubclass(kind, Struct) else kind._replace

        def rewrite(record: Any) -> Any:
            changed = {name: change(getattr(record, name)) for name, change in fields.items()}
            copy = with_fields(record, **changed) if changed else record
            for correct in corrections:
                copy = correct(record, copy)
            return copy

        return rewrite

    def _of_type(self, hint: Any) -> Change | None:
        """None if a value of that type stays as it is."""
        if hint in self._by_type:
            return self._by_type[hint]
        origin, members = get_origin(hint), get_args(hint)
        if origin is Annotated:
            return self._of_type(members[0])
        if origin in (Union, UnionType):
            return self._of_union([member for member in members if member not in (NoneType, UnsetType)])
        if origin in (list, dict, tuple):
            return self._of_container(origin, members)
        return self if hasattr(hint, "__struct_fields__") or hasattr(hint, "_fields") else None

    def _of_union(self, members: list[Any]) -> Change | None:
        changes = {_class_of(member): change for member in members if (change := self._of_type(member))}
        if not changes:
            return None
        if len(members) == 1:
            (only,) = changes.values()
            return lambda value: value if value is None or value is UNSET else only(value)
        return lambda value: next(
            (change(value) for kind, change in changes.items() if isinstance(value, kind)), value
        )

    def _of_container(self, origin: type, members: tuple[Any, ...]) -> Change | None:
        wanted = [self._of_type(member) for member in members if member is not ...]
        if not any(wanted):
            return None
        first, *others = changes = [change or _unchanged for change in wanted]
        if origin is dict:
            return lambda entries: {first(key): others[0](value) for key, value in entries.items()}
        if others:
            return lambda items: tuple(change(item) for change, item in zip(changes, items, strict=True))
        return lambda items: origin(map(first, items))


def values_of(hint: object, *records: Struct) -> list[Any]:
    """The distinct values of that type in the records, in the order in which they first occur."""
    values: dict[object, object] = {}
    collect = Rewriter({hint: lambda value: values.setdefault(value, value)})
    for record in records:
        collect(record)
    return list(values)


@cache
def _hints(kind: type) -> dict[str, object]:
    return get_type_hints(kind, include_extras=True)


def _class_of(hint: Any) -> Any:
    return _class_of(get_args(hint)[0]) if get_origin(hint) is Annotated else get_origin(hint) or hint


def _unchanged(value: object) -> object:
    return value
