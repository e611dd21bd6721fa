import re
from typing import get_args

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.model import records
from onlinetrace.tree import protocol
from onlinetrace.tree.protocol import VERSION, Ask, ProtocolError, Reply, decode, encode
from tests.support.jobs import ROOT

ARRAYS = {
    "empty": np.zeros((0, 3)),
    "scalar": np.array(7),
    "strided": np.arange(24, dtype=">i2").reshape(4, 6).T[::2],
    "text": np.array(["a", "bü"]),
    "padded": np.ones(3, records.EDGE),
    "nested": np.ones(2, records.THREAD),
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_arrive_equal_and_writable(array):
    arrived = decode(encode(Reply(1, {2**62: [array]}, 1, True))).value[2**62][0]
    assert (arrived.dtype, arrived.shape) == (array.dtype, array.shape)
    assert np.array_equal(arrived, array) and arrived.flags.writeable


def test_numpy_scalars_and_tuples_arrive_plain():
    params = {np.int64(3): (np.float32(0.5), np.True_, b"\xff")}
    assert decode(encode(Ask(1, "step", params, 1.0, 0))).params == {3: [0.5, True, b"\xff"]}


def test_a_file_name_that_is_not_utf8_survives():
    assert decode(encode(Reply(1, "/home/caf\udce9/app", 1, True))).value == "/home/caf\udce9/app"


@pytest.mark.parametrize("value", [{1, 2}, np.array([None]), 2**64], ids=["set", "objects", "huge integer"])
def test_values_outside_the_protocol_are_refused(value):
    with pytest.raises(ProtocolError):
        encode(Reply(1, value, 1, True))


def array_of(descr, shape, content):
    return msgpack.ExtType(1, msgpack.packb([repr(descr), shape, content]))


@pytest.mark.parametrize(
    "fields",
    [
        [VERSION + 1, "nudge"],
        [VERSION, "unheard-of"],
        [VERSION, "ping"],
        [VERSION, "ping", 1, 2],
        [VERSION, "ping", "1"],
        [VERSION, "join", "host", [1]],
        [VERSION, "reply", 1, array_of("|O", [1], bytes(8)), 1, True],
        [VERSION, "reply", 1, array_of("<i8", [2**40], bytes(8)), 1, True],
        [VERSION, "reply", 1, msgpack.ExtType(9, b""), 1, True],
    ],
    ids=str,
)
def test_malformed_messages_are_refused(fields):
    with pytest.raises(ProtocolError):
        decode(msgpack.packb(fields))


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 80), st.binary(max_size=4))
def test_damage_gives_a_message_or_a_protocol_error(at, noise):
    data = encode(Reply(1, {"edges": np.ones(1, records.PEER)}, 1, True))
    try:
        message = decode(data[:at] + noise + data[at + 1 :])
    except ProtocolError:
        return
    assert type(message) is Reply and type(message.hosts) is int


def test_the_manual_describes_every_message():
    described = re.findall(r"^\| `(\w+)` \| (?:up|down) ", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert sorted(described) == sorted(kind.__name__.lower() for kind in get_args(protocol.Message))
