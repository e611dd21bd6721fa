"""Templates against Python's own formatting."""

import numpy as np
import pytest

from onlinetrace.export import protobuf, templates
from onlinetrace.export.templates import decimal, each, filled, listed, little_endian, pick, reordered, when

EDGES = sorted({base**power + step for base in (2, 10) for power in range(63) for step in (-1, 0)})
NUMBERS = [number for number in EDGES if number < 2**63] + [2**63 - 1]


@pytest.fixture(autouse=True, params=[40, 1 << 19], ids=["small buffer", "large buffer"])
def buffer(request, monkeypatch):
    monkeypatch.setattr(templates, "_BUFFER_BYTES", request.param)


def text(views):
    return b"".join(map(bytes, views))


def test_decimals_of_every_length():
    values = [*range(20_000), *NUMBERS, *(-1 - number for number in NUMBERS)]
    assert text(filled((decimal(np.array(values)), b","), len(values))) == b"".join(
        b"%d," % n for n in values
    )


def test_a_message_of_any_length_is_as_one_that_is_made_alone():
    lengths = [0, 100, 115, 116, 117, 118, 16_370, 16_371, 16_372, 40_000]
    bodies = [bytes([length % 251]) * length for length in lengths]
    for number in NUMBERS[::9]:
        fields = (
            protobuf.numbers(2, np.full(len(bodies), number)),
            pick(listed(bodies), np.arange(len(bodies))),
        )
        expected = [protobuf.message(1, protobuf.number(2, number), body) for body in bodies]
        assert text(filled(protobuf.messages(1, *fields), len(bodies))) == b"".join(expected)


def test_parts_that_only_some_rows_have_and_parts_that_repeat():
    odd = when(np.array([False, True, False]), b"odd", little_endian(np.array([0, 0x3837363534333231, 0])))
    items = each(np.array([2, 0, 1]), b" ", decimal(np.array([7, 8, 9])))
    assert text(filled((odd, items, b";"), 3)) == b" 7 8;odd12345678; 9;"


def test_records_of_two_templates_in_another_order():
    long = b"x" * 500
    views = reordered(np.array([3, 1, 0]), (decimal(np.array([10, 11])), 2), (long, 2))
    assert text(views) == long + b"1110"


def test_a_choice_that_is_not_there_is_refused():
    with pytest.raises(IndexError):
        pick(listed([b"one"]), np.array([1]))
