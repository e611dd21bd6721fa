"""How a host's ranks ended."""

from typing import Any

from onlinetrace.online import merging
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.step import Step

MOST_LISTED = 8


def look(host: Host, _: None) -> dict[str, Any]:
    host.now()
    ranks = host.ranks.values()
    bad = sorted(
        (rank for rank in ranks if rank.state in ("died", "aborted")), key=lambda rank: rank.ended_at or 0
    )
    statuses = [status for rank in ranks if (status := rank.memory.exit_status) is not None]
    return {
        "ranks": first_ones([[_describe(host, rank) for rank in bad]]),
        "exited": len(statuses),
        "status": max(statuses, default=0),
    }


def _describe(host: Host, rank: Rank) -> dict[str, Any]:
    """Of the thread that began the recording."""
    now, events = rank.memory.call_of(0), rank.readers[0].events.last()[1]
    site = now.site if now else int(events["site"][0]) if len(events) else 0
    return {
        "rank": rank.source.rank,
        "how": rank.state,
        "signal": rank.signal,
        "exit_status": rank.memory.exit_status,
        "in_call": now is not None or rank.state == "aborted",
        "site": rank.site_id(site),
        "time": int(host.to_job(rank.ended_at or host.ticks)),
    }


def first_ones(lists: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    return sorted((each for own in lists for each in own), key=lambda each: each["time"])[:MOST_LISTED]


LOOK: Step[None, dict[str, Any]] = Step(
    "ending.look",
    look,
    merging.fields(ranks=first_ones, exited=sum, status=max),
)
