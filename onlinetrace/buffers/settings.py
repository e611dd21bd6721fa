"""What the agent tells the recorder. This is on the application's start-up path, so it avoids NumPy."""

from collections.abc import Sequence

# The tables' share of a rank's memory, and the rings' share for each event of the first thread:
# the event, a quarter of a burst, and the other threads' smaller rings.
TABLE_BYTES = 2_000_000
BYTES_PER_EVENT = 105
MIN_EVENTS = 4096
MAX_EVENTS = 1 << 26
MIN_MEMORY = TABLE_BYTES + MIN_EVENTS * BYTES_PER_EVENT


def recorder_setting(socket: str, memory_per_rank: int, min_burst_ns: int, counters: Sequence[str]) -> str:
    """The value of ONLINETRACE_RECORDER, with the largest rings that fit in `memory_per_rank` bytes."""
    room = min(max((memory_per_rank - TABLE_BYTES) // BYTES_PER_EVENT, MIN_EVENTS), MAX_EVENTS)
    events = 1 << (room.bit_length() - 1)
    return (
        f"socket={socket};events={events};bursts={events // 4};"
        f"min_burst={min_burst_ns};counters={','.join(counters)}"
    )
