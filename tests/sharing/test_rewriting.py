"""Texts are found by their types alone, also in records that the product has never heard of."""

from typing import NamedTuple

from msgspec import UNSET, Struct, UnsetType

from onlinetrace.model.rewriting import Rewriter, values_of
from onlinetrace.model.texts import Code, Host


class Link(NamedTuple):
    host: Host
    cable: str


class Rack(Struct):
    first: Host | None = None


class FullRack(Rack):
    last: Host | UnsetType = UNSET


class Hall(Struct):
    name: str
    racks: list[Rack]
    links: dict[Host, list[Link]]
    pairs: list[tuple[Code, Host]]
    spares: list[int | Host]


def hall(a, b, c, d, e, f):
    return Hall("a", [Rack(), FullRack(a), FullRack(a, b)], {c: [Link(d, "a")]}, [("a", e)], [1, f])


def test_every_text_of_the_type_changes_in_a_copy_and_no_other():
    original = hall(*"abcdef")
    assert Rewriter({Host: str.upper})(original) == hall(*"ABCDEF")
    assert original == hall(*"abcdef")


def test_values_are_listed_once_and_in_order():
    assert values_of(Host, hall(*"fedcba"), Rack("z")) == list("fedcbaz")


def test_a_correction_sees_a_record_before_and_after():
    rewrite = Rewriter({Host: str.upper}, {Rack: lambda old, new: Rack(f"{old.first}>{new.first}")})
    assert [rack.first for rack in rewrite(hall(*"abcdef")).racks] == ["None>None", "a>A", "a>A"]
