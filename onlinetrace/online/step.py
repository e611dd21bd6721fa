"""A step: what the front-end asks of every host, and how the answers become one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from onlinetrace.online.host import Host

P = TypeVar("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Step(Generic[P, R]):
    """Parameters and values travel as msgpack data and NumPy arrays. None stands for nothing to say.

    `name` is the feature's folder, a dot and a word. `merge` takes a non-empty list in any order, may be given
    its own results, and keeps them bounded. If the leaf tells what has happened since it last ran, `delta`
    gives the part of its value that a host must keep, and send again, until the front-end has counted it.
    """

    name: str
    leaf: Callable[[Host, P], R | None]
    merge: Callable[[list[R]], R]
    delta: Callable[[R], R] | None = None
    timeouts: float = 1  # how many of `network.timeout` it may take


@dataclass(frozen=True)
class Result(Generic[R]):
    value: R | None
    late: R | None  # the deltas of earlier requests, which were not counted then
    answered: int  # the set of ranks that these speak for
    complete: bool  # no host that is thought to be alive was silent
