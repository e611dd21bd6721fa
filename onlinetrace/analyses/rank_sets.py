"""Exact sets of ranks that stay small on the tree: the bits of an integer, compressed."""

import zlib
from collections.abc import Iterable

import numpy as np

from onlinetrace.ranges import format_ranks

_MOST_SPANS = 16


def bits(ranks: Iterable[int]) -> int:
    return sum(1 << rank for rank in set(ranks))


def pack(members: int) -> bytes:
    return zlib.compress(_bytes(members))


def unpack(packed: bytes) -> int:
    return int.from_bytes(zlib.decompress(packed), "little")


def union(first: bytes, second: bytes) -> bytes:
    return pack(unpack(first) | unpack(second))


def text(members: int) -> str:
    """As in `0-3,7`. A scattered set is cut short, and ends in `...`."""
    flags = np.unpackbits(np.frombuffer(_bytes(members), np.uint8), bitorder="little")
    spans = format_ranks(np.flatnonzero(flags).tolist()).split(",")
    return ",".join(spans[:_MOST_SPANS] + ["..."] * (len(spans) > _MOST_SPANS))


def phrase(members: int) -> str:
    return f"{'rank' if members.bit_count() == 1 else 'ranks'} {text(members)}"


def _bytes(members: int) -> bytes:
    return members.to_bytes((members.bit_length() + 7) // 8, "little")
