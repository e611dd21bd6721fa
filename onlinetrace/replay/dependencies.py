"""What a call had to wait for."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array

# A call that was already this many nanoseconds old when another rank arrived, and ended only afterwards,
# is taken to have waited for that rank even where MPI does not require it.
EVIDENCE = 10_000


class WaitKind(IntEnum):
    LATE_SENDER = 0
    LATE_RECEIVER = 1
    COLLECTIVE = 2


class Dependencies(NamedTuple):
    """Each `target` call cannot end before its `source` call begins. Sources past the last call are hubs."""

    source: Array
    target: Array
    kind: Array
    bytes: Array  # what crosses one link in between
    steps: Array  # how many latencies that takes


def depend(source: Array, target: Array, kind: WaitKind, size: Array, steps: Array | int = 1) -> Dependencies:
    count = len(target)
    return Dependencies(source, target, np.full(count, kind, np.int8), size, np.full(count, steps, np.int8))


def join(parts: list[Dependencies]) -> Dependencies:
    return Dependencies(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def select(dependencies: Dependencies, keep: Array) -> Dependencies:
    return Dependencies(*(column[keep] for column in dependencies))
