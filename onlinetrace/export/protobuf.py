"""Protocol buffers' wire format for whole arrays of messages, which `protobuf` builds one at a time."""

from onlinetrace.arrays import Array
from onlinetrace.export.templates import Template, little_endian, sized, varint

_VARINT, _FIXED64, _BYTES = 0, 1, 2


def number(field: int, value: int) -> bytes:
    """It is not negative."""
    return _key(field, _VARINT) + _varint(value)


def text(field: int, value: str) -> bytes:
    return message(field, value.encode())


def message(field: int, *parts: bytes) -> bytes:
    """A nested message of these fields."""
    body = b"".join(parts)
    return _key(field, _BYTES) + _varint(len(body)) + body


def numbers(field: int, values: Array) -> Template:
    return _key(field, _VARINT), varint(values)


def fixed64s(field: int, values: Array) -> Template:
    return _key(field, _FIXED64), little_endian(values)


def messages(field: int, *parts: Template) -> Template:
    return _key(field, _BYTES), sized(*parts)


def _key(field: int, wire_type: int) -> bytes:
    return _varint(field << 3 | wire_type)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
