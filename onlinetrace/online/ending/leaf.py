"""How a host's ranks ended."""

from itertools import chain
from typing import Annotated, Literal, TypedDict

from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

_MOST_LISTED = 8


class RankEnd(TypedDict):
    """The call is that of the thread that began the recording."""

    rank: int
    how: Literal["aborted", "died"]
    time: int
    signal: str | None
    exit_status: int | None
    in_call: bool  # or else after it
    site: int


def earliest(lists: list[list[RankEnd]]) -> list[RankEnd]:
    return sorted(chain(*lists), key=lambda end: end["time"])[:_MOST_LISTED]


class Ends(TypedDict):
    ranks: Annotated[list[RankEnd], earliest]  # of those that aborted or died
    exited: Annotated[int, sum]  # how many have an exit status
    status: Annotated[int, max]


def look(host: Host, _: None) -> Ends:
    host.now()
    bad = [_end_of(host, number) for number, rank in host.ranks.items() if rank.state in ("died", "aborted")]
    statuses = [status for memory in host.memories.values() if (status := memory.exit_status) is not None]
    return {"ranks": earliest([bad]), "exited": len(statuses), "status": max(statuses, default=0)}


def _end_of(host: Host, number: int) -> RankEnd:
    rank, memory = host.ranks[number], host.memories[number]
    call, events = memory.call_of(0), rank.readers[0].events.last()[1]
    site = call.site if call else int(events["site"][0]) if len(events) else 0
    return {
        "rank": number,
        "how": "aborted" if rank.state == "aborted" else "died",
        "time": int(host.to_job(rank.ended_at or host.ticks)),
        "signal": rank.signal,
        "exit_status": memory.exit_status,
        "in_call": call is not None or rank.state == "aborted",
        "site": rank.site_id(site),
    }


LOOK: Step[None, Ends] = Step("ending.look", look, merging.of(Ends))
