"""What the schedule tells the hosts to watch for until the next window."""

from typing import Literal, TypedDict

# What can show a change: the mix of calls or their bytes, or else the time between them.
Sign = Literal["traffic", "pace"]


class Orders(TypedDict):
    """Times are nanoseconds."""

    save_events: bool  # before the rings overwrite them
    alarming_burst: float | None  # a longer burst ends the window early
    lead: int | None  # the rank whose change of behaviour ends it early
    signs: list[Sign]  # those that count as a change
    check_every: float
