"""What the agent tells the recorder. This is on the application's start-up path, so it avoids NumPy."""

import os
from collections.abc import Sequence

from onlinetrace.config import TABLE_BYTES

# The rings' share of a rank's memory for each event of the first thread:
# the event, a quarter of a burst, the other threads' smaller rings, and the ranges.
BYTES_PER_EVENT = 106.5
MIN_EVENTS = 4096
MAX_EVENTS = 1 << 26
_RATES = {"off": 0, "auto": -1}  # any other is given in samples per 1,000 seconds


def recorder_setting(
    socket: str,
    memory_per_rank: int,
    min_burst_ns: int,
    counters: Sequence[str],
    sampling: str | float = "off",
    pcontrol_marks: bool = False,
    cuda: bool = False,
    size: int = 0,
) -> str:
    """The value of ONLINETRACE_RECORDER, with the largest rings that fit in `memory_per_rank` bytes.

    onlinetrace-run adds the rank.
    """
    room = min(max(int((memory_per_rank - TABLE_BYTES) / BYTES_PER_EVENT), MIN_EVENTS), MAX_EVENTS)
    events = 1 << (room.bit_length() - 1)
    rate = _RATES[sampling] if isinstance(sampling, str) else round(1000 * sampling)
    return (
        f"socket={socket};events={events};bursts={events // 4};min_burst={min_burst_ns};"
        f"sampling={rate};pcontrol={pcontrol_marks:d};cuda={cuda:d};size={size};counters={','.join(counters)};"
        f"agent={os.getpid()}"
    )
