"""Protocol buffers' wire format for whole arrays of messages, which `protobuf` builds one at a time."""

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.export.pieces import Pieces, flat, from_bytes, join, offsets_of

_VARINT, _FIXED64, _BYTES = 0, 1, 2


def number(field: int, values: Array | int) -> Pieces | bytes:
    """Values are not negative. One value gives bytes, which `join` repeats."""
    if isinstance(values, int):
        return _key(field, _VARINT) + _varint(values)
    return join(_key(field, _VARINT), _varints(values))


def fixed64(field: int, values: Array) -> Pieces:
    data = values.astype("<u8").tobytes()
    return join(_key(field, _FIXED64), from_bytes(data, 8 * np.arange(len(values) + 1)))


def text(field: int, value: str) -> bytes:
    return message(field, value.encode())


def message(field: int, *parts: Pieces | bytes) -> Pieces | bytes:
    """A nested message of these fields."""
    if all(isinstance(part, bytes) for part in parts):
        body = b"".join(parts)
        return _key(field, _BYTES) + _varint(len(body)) + body
    bodies = join(*parts)
    return join(_key(field, _BYTES), _varints(np.diff(offsets_of(bodies))), bodies)


def merged(pieces: Pieces, starts: Array) -> Pieces:
    """One piece for each run of pieces that begins where `starts` is true."""
    return from_bytes(flat(pieces).tobytes(), offsets_of(pieces)[np.flatnonzero(np.append(starts, True))])


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _varints(values: Array) -> Pieces:
    width = len(_varint(int(values.max(initial=0))))
    groups = values.astype(np.int64)[:, None] >> (7 * np.arange(width))
    used = groups > 0
    used[:, 0] = True
    data = (groups & 0x7F).astype(np.uint8) | (groups > 0x7F).astype(np.uint8) << 7
    return from_bytes(data[used], np.concatenate([[0], np.cumsum(used.sum(axis=1))]))
