"""What a rank's threads and devices did beside its calls."""

from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array

ON_HOST = UNKNOWN = -1
EVERY_LANE = -2
DEVICE_KINDS = ("kernel", "copy", "collective")

# An OpenMP thread's spans have only the first five fields, or UNKNOWN in the others.
# A collective's name is `library:name`.
SPAN = np.dtype(
    [
        *(("start", "i8"), ("end", "i8"), ("name", "u8"), ("kind", "u8"), ("lane", "i4")),
        ("device", "i4"),
        ("bytes", "i8"),
        ("launched", "i8"),  # how long before its start the host's call began
        ("awaited", "i4"),  # a lane of the rank's devices, whose work it needs
        ("recorded", "i8"),  # that is the work launched until so long before its start
        ("group", "i8"),  # of a collective's ranks
        ("members", "i4"),
        ("ordinal", "i4"),  # among its group's collectives
    ]
)
# The spans of one name. `timed` of the `count` have ended, and make up the `time`.
NAME_TOTAL = np.dtype(
    [("key", "u8"), ("kind", "u8")]
    + [(name, "i8") for name in ("on_device", "count", "timed", "time", "bytes", "unsized")]
)
# `time` is the main thread's, and `serial` that before the region. The others are summed over its threads.
PARALLEL_REGION = np.dtype(
    [(name, "i8") for name in ("key", "count", "time", "thread_ticks", "useful", "imbalance", "serial")]
)
LANES_OF_DEVICE = 1 << 32


class Teams(NamedTuple):
    """A rank's OpenMP totals, in ticks outside MPI."""

    size: int  # of the largest
    regions: Array  # PARALLEL_REGION
    texts: dict[int, str]  # by their keys
    beside: int = 0  # useful time outside the regions, less the main thread's bursts there


def lane_keys(device: Array, lane: Array) -> Array:
    """One number for each lane of a rank, with its threads first."""
    return np.asarray((device.astype(np.int64) + 1) * LANES_OF_DEVICE + lane % np.int64(LANES_OF_DEVICE))


def lane_name(key: int) -> str:
    device, lane = divmod(key, LANES_OF_DEVICE)
    return f"device {device - 1} stream {lane}" if device else f"lane {lane}"
