"""Which ranks are running, and what they are: the front-end asks this whenever a host nudges it."""

from typing import Any

from onlinetrace.analyses import merging, rank_sets
from onlinetrace.analyses.host import Host, Rank

STATES = ("running", "finalized", "aborted", "died")


def status(host: Host, _: None) -> dict[str, Any]:
    host.now()
    ranks = host.ranks
    alarmed, host.alarmed = host.alarmed, False
    sets = {state: [number for number, rank in ranks.items() if rank.state == state] for state in STATES}
    ends = [_last_moment(host, rank) for rank in ranks.values() if rank.state == "finalized"]
    first = next(iter(ranks.values()), None)
    return {
        **{state: rank_sets.pack(rank_sets.bits(members)) for state, members in sets.items()},
        "starting": len(host.starting),
        "terminating": host.terminating,
        "alarmed": alarmed,
        "end": max(ends, default=None),
        "first": first and _describe(host, first),
    }


def _describe(host: Host, rank: Rank) -> list[Any]:
    memory = rank.memory
    return [memory.rank, int(host.to_job(memory.init_ticks)), memory.library, list(memory.counters)]


def _last_moment(host: Host, rank: Rank) -> int:
    ring = rank.tapes[0].events.ring
    last = ring.read(max(ring.head - 1, 0))[1]["end"]
    return int(host.to_job(last.max(initial=rank.memory.init_ticks)))


def sites(host: Host, wanted: list[int]) -> dict[int, Any]:
    found: dict[int, Any] = {}
    missing = set(wanted)
    for rank in host.ranks.values():
        rank.learn_sites()
        found |= {site.id: list(site) for site in rank.sites if site.id in missing}
        missing -= found.keys()
        if not missing:
            break
    return found


MERGES = {
    "status": merging.fields(
        **dict.fromkeys(STATES, merging.ranks), starting=sum, terminating=any, alarmed=any, end=max, first=min
    ),
    "sites": merging.by_key(merging.first),
}
