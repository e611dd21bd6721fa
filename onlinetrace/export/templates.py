"""Writes a record for each row of some columns, from a template, so that no Python loop runs over events.

A template is bytes, which every row gets, a `Part`, or a tuple of templates. native/templates.c fills it in.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import starmap
from typing import NamedTuple, TypeAlias

import numpy as np

from onlinetrace import native
from onlinetrace.arrays import Array

_Kind = IntEnum("_Kind", "NOTHING CHOICE DECIMAL VARINT FIXED64 SIZED WHEN EACH", start=0)
_PADDING = bytes(32)  # texts are copied in blocks of this size
_USUAL_RECORD = 80  # bytes for which there is room at first
_BUFFER_BYTES = 1 << 19  # stays in the processor's cache until it is written


class Texts(NamedTuple):
    """Text number n lies between the offsets n and n + 1 of `data`, which ends with padding."""

    data: Array
    offsets: Array


class Part(NamedTuple):
    kind: _Kind
    column: Array = np.zeros(0, np.int64)
    inside: "Template" = ()
    texts: Texts = Texts(np.zeros(0, np.uint8), np.zeros(1, np.int64))


Template: TypeAlias = "bytes | Part | tuple[Template, ...]"


def decimal(values: Array) -> Part:
    return Part(_Kind.DECIMAL, native.integers(values))


def varint(values: Array) -> Part:
    """Seven bits in each byte, as in protocol buffers."""
    return Part(_Kind.VARINT, native.integers(values))


def little_endian(values: Array) -> Part:
    """In eight bytes."""
    return Part(_Kind.FIXED64, native.integers(values))


def listed(texts: Sequence[bytes]) -> Texts:
    return Texts(_padded(b"".join(texts)), np.cumsum([0, *map(len, texts)]))


def pick(choices: Texts, index: Array) -> Part:
    if len(index) and not 0 <= index.min() <= index.max() < len(choices.offsets) - 1:
        raise IndexError("there is no such choice")
    return Part(_Kind.CHOICE, native.integers(index), texts=choices)


def sized(*inside: Template) -> Part:
    """Their length as a `varint`, and then themselves."""
    return Part(_Kind.SIZED, inside=inside)


def when(chosen: Array, *inside: Template) -> Template:
    """Only for the rows on which `chosen` is true."""
    return Part(_Kind.WHEN, np.ascontiguousarray(chosen, bool), inside) if chosen.any() else ()


def each(counts: Array, *inside: Template) -> Part:
    """What is inside has rows of its own. Each row gets the next so many of them."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return Part(_Kind.EACH, offsets, inside)


def filled(template: Template, rows: int) -> Iterator[memoryview]:
    """The records, many at a time. Each view is overwritten by the next."""
    filler, buffer = _Filler(template, rows), np.empty(_BUFFER_BYTES, np.uint8)
    while not filler.is_done:
        if len(ends := filler.fill(buffer)):
            yield buffer.data[: ends[-1]]
        else:
            buffer = np.empty(2 * len(buffer), np.uint8)


def reordered(order: Array, *templates: tuple[Template, int]) -> Iterator[memoryview]:
    """As `filled`, but in another order. Each template comes with its number of rows, and `order` counts them all.

    The records are made at once, and held until they have been given.
    """
    data = np.empty(_USUAL_RECORD * len(order) + len(_PADDING), np.uint8)
    offsets, used = [np.zeros(1, np.int64)], 0
    for filler in starmap(_Filler, templates):
        while not filler.is_done:
            if len(ends := filler.fill(data[used:])):
                offsets.append(ends + used)
                used += ends[-1]
            else:
                data, full = np.empty(2 * len(data), np.uint8), data
                data[:used] = full[:used]
    choice = pick(Texts(data, np.concatenate(offsets)), order)
    return _copied(choice.column, choice.texts)


def _copied(chosen: Array, texts: Texts) -> Iterator[memoryview]:
    longest = np.diff(texts.offsets).max(initial=0)
    done, buffer = np.zeros(1, np.int64), np.empty(_BUFFER_BYTES + longest, np.uint8)
    while done[0] < len(chosen):
        yield buffer.data[: native.call("copy_texts", len(chosen), chosen, done, *texts, buffer, len(buffer))]


class _Filler:
    def __init__(self, template: Template, rows: int) -> None:
        self._pointed_to: list[Array] = []
        self._parts = np.array(self._compiled(template, rows), np.int64)
        self._next, self._ends = 0, np.empty(rows, np.int64)

    @property
    def is_done(self) -> bool:
        return self._next == len(self._ends)

    def fill(self, buffer: Array) -> Array:
        """Writes the next records, as many as fit with padding, and returns where each ends."""
        first, parts, ends = self._next, self._parts, self._ends
        self._next = native.call(
            "fill_template", len(parts), parts, first, len(ends), buffer, len(buffer), ends
        )
        return ends[first : self._next]

    def _compiled(self, template: Template, rows: int) -> list[tuple[int, ...]]:
        """Each part as C's `struct part`, before those inside it."""
        compiled: list[tuple[int, ...]] = []
        for prefix, (kind, column, inside, choices) in _prefixed(template):
            assert kind in (_Kind.NOTHING, _Kind.SIZED) or len(column) == rows + (kind == _Kind.EACH)
            inner = self._compiled(inside, column[-1] if kind == _Kind.EACH else rows)
            addresses = list(map(self._address, (_padded(prefix), column, *choices)))
            compiled += [(kind, len(inner), addresses[0], len(prefix), *addresses[1:]), *inner]
        return compiled

    def _address(self, array: Array) -> int:
        self._pointed_to.append(array)
        return array.ctypes.data


def _prefixed(template: Template) -> Iterator[tuple[bytes, Part]]:
    """Each part, with the bytes before it."""
    prefix = b""
    for part in _flat(template):
        if isinstance(part, bytes):
            prefix += part
        else:
            yield prefix, part
            prefix = b""
    if prefix:
        yield prefix, Part(_Kind.NOTHING)


def _flat(template: Template) -> Iterator[bytes | Part]:
    if isinstance(template, bytes | Part):
        yield template
    else:
        for inner in template:
            yield from _flat(inner)


def _padded(text: bytes) -> Array:
    return np.frombuffer(text + _PADDING, np.uint8)
