"""Exact sets of ranks that stay small on the tree: the bits of an integer, compressed."""

import zlib
from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np

from onlinetrace.model.notices import RankList

NOBODY = zlib.compress(b"")


def bits(ranks: Iterable[int]) -> int:
    return sum(1 << rank for rank in set(ranks))


def pack(members: int) -> bytes:
    return zlib.compress(_bytes(members))


def unpack(packed: bytes) -> int:
    return int.from_bytes(zlib.decompress(packed), "little")


def union(*packed: bytes) -> bytes:
    return pack(reduce(or_, map(unpack, packed), 0))


def numbers(members: int) -> list[int]:
    flags = np.unpackbits(np.frombuffer(_bytes(members), np.uint8), bitorder="little")
    return list(np.flatnonzero(flags).tolist())


def listed(members: int) -> RankList:
    return RankList.of(numbers(members))


def _bytes(members: int) -> bytes:
    return members.to_bytes((members.bit_length() + 7) // 8, "little")
