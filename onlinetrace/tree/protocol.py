"""Every message of the tree, and its encoding. docs/architecture.md describes the exchanges.

A message is one ZeroMQ frame: the msgpack array ``[VERSION, kind, field, ...]``.
"""

import ast
from functools import lru_cache
from typing import Any, NamedTuple, get_args, get_origin

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from onlinetrace.model import rank_sets

VERSION = 2
MAX_BYTES = 32 * 2**20
_ARRAY = 1  # msgpack extension type
_FILE_NAMES = "surrogateescape"  # they need not be UTF-8


class ProtocolError(Exception):
    """A message is too large, malformed, or of another version."""


class Ping(NamedTuple):
    """Up: what time is it at the front-end?"""

    sent: int


class Pong(NamedTuple):
    """Down: the front-end's time as the ping arrived and as this left, and how wrong that can be, in ns."""

    sent: int
    arrived: int
    left: int
    error: int


class Join(NamedTuple):
    """Up: take me as a child. A relay gives the endpoints at which it listens, an agent none."""

    host: str
    endpoints: list[str]


class Welcome(NamedTuple):
    """Down: you are my child."""


class Promote(NamedTuple):
    """Down: start a relay on your host, to take your place."""


class Move(NamedTuple):
    """Down: join the relay at one of these endpoints instead; with none, your own."""

    endpoints: list[str]


class Leave(NamedTuple):
    """Up: I have another parent now. I still answer what you have asked."""


class Ask(NamedTuple):
    """Down: run a step. `timeout` is the seconds that the receiver has, at `level` links from the root."""

    number: int
    step: str
    params: Any
    timeout: float
    level: int


class Reply(NamedTuple):
    """Up: the merged answer of `hosts` hosts, and the state of the sender's subtree.

    `ranks` is the packed set of the ranks that `value` speaks for. `errors`, `cpu` (ns, of the busiest
    agent), `dropped`, `refused` and `relay_cpu` (ns) are those since the sender's last reply.
    """

    number: int
    value: Any
    hosts: int
    complete: bool
    ranks: bytes = rank_sets.NOBODY
    errors: list[str] = []  # noqa: RUF012
    cpu: int = 0
    attached: int = 1
    relays: int = 0
    depth: int = 0
    clock_error: int = 0
    dropped: int = 0
    refused: int = 0
    relay_cpu: int = 0


class Nudge(NamedTuple):
    """Up: something has happened that should not wait for the next window."""


class Beat(NamedTuple):
    """Down: the front-end is alive, and has nothing to ask."""


class Bye(NamedTuple):
    """Down: there will be no more questions."""


Message = Ping | Pong | Join | Welcome | Promote | Move | Leave | Ask | Reply | Nudge | Beat | Bye
_KINDS: dict[str, type[Message]] = {kind.__name__.lower(): kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    name = type(message).__name__.lower()
    try:
        data: bytes = msgpack.packb(
            [VERSION, name, *message], default=_pack_numpy, unicode_errors=_FILE_NAMES
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise ProtocolError(f"cannot encode a {name}: {error}") from error
    _check_size(data)
    return data


def decode(data: bytes | memoryview) -> Message:
    _check_size(data)
    try:
        version, name, *fields = msgpack.unpackb(
            data, ext_hook=_unpack_array, strict_map_key=False, unicode_errors=_FILE_NAMES
        )
        if version != VERSION:
            raise ValueError(f"it is of version {version!r}, not {VERSION}")
        kind = _KINDS[name]
        if not all(map(_is_a, fields, kind.__annotations__.values())):
            raise ValueError(f"a field of a {name} has the wrong type")
        return kind(*fields)
    except Exception as error:  # msgpack and NumPy document no narrower set for bad input
        raise ProtocolError(f"malformed message: {error!r}") from error


def _check_size(data: bytes | memoryview) -> None:
    if len(data) > MAX_BYTES:
        raise ProtocolError(f"a message of {len(data)} bytes is over the limit of {MAX_BYTES}")


def _is_a(value: object, annotation: Any) -> bool:
    if annotation is Any or type(value) is annotation:
        return True
    return get_origin(annotation) is list and type(value) is list and all(type(v) is str for v in value)


def _pack_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return msgpack.ExtType(_ARRAY, msgpack.packb([_describe(value.dtype), value.shape, value.tobytes()]))
    raise TypeError(f"a {type(value).__name__} is neither msgpack data nor a plain array")


def _unpack_array(code: int, data: bytes) -> np.ndarray:
    if code != _ARRAY:
        raise ValueError(f"unknown extension type {code}")
    description, shape, content = msgpack.unpackb(data)
    # The bytearray makes the array writable.
    return np.frombuffer(bytearray(content), _dtype(description)).reshape(shape)


@lru_cache(maxsize=256)
def _describe(dtype: np.dtype) -> str:
    """As in the header of a .npy file."""
    return repr(dtype_to_descr(dtype))


@lru_cache(maxsize=256)
def _dtype(description: str) -> np.dtype:
    return descr_to_dtype(ast.literal_eval(description))
