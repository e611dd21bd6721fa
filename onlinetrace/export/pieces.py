"""Builds many records at once, as Arrow arrays of bytes, so that no Python loop runs over events."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from onlinetrace.arrays import Array
from onlinetrace.store.parquet import arrow

# One string of bytes for each record. Null counts as empty.
Pieces: TypeAlias = pa.Array


def from_bytes(data: Array | bytes, offsets: Array) -> Pieces:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def offsets_of(pieces: Pieces) -> Array:
    return np.frombuffer(pieces.buffers()[1], np.int32, len(pieces) + 1)


def constant(text: bytes) -> pa.Scalar:
    """`pa.scalar` would import pandas."""
    return from_bytes(text, np.array([0, len(text)]))[0]


def join(*parts: Pieces | bytes) -> Pieces:
    values = [constant(part) if isinstance(part, bytes) else part for part in parts]
    return pc.binary_join_element_wise(*values, constant(b""), null_handling="replace")


def spread(chosen: Array, pieces: Pieces) -> Pieces:
    """The pieces in the places where `chosen` is true, and empty ones between them."""
    taken = np.concatenate([[0], np.cumsum(chosen)])
    return from_bytes(pieces.buffers()[2] or b"", offsets_of(pieces)[taken])


def decimal(values: Array) -> Pieces:
    return arrow(values).cast(pa.string()).view(pa.binary())


def pick(choices: list[bytes], index: Array) -> Pieces:
    return from_bytes(b"".join(choices), np.cumsum([0, *map(len, choices)])).take(arrow(index))


def flat(pieces: Pieces) -> memoryview:
    return memoryview(pieces.buffers()[2] or b"")[: offsets_of(pieces)[-1]]


@contextmanager
def output(path: Path, compress: bool) -> Iterator[Any]:
    if compress:
        with gzip.GzipFile(f"{path}.gz", "wb", compresslevel=6, mtime=0) as packed:
            yield packed
    else:
        with path.open("wb") as plain:
            yield plain
