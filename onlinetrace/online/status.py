"""Which ranks are running, and what they are: the front-end asks this whenever a host nudges it."""

from collections import Counter
from typing import Any

from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.step import Step
from onlinetrace.sources.live.mapped_files import find_mapped
from onlinetrace.sources.live.rank import RankMemory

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
        "has_spans": any(rank.has_spans for rank in ranks.values()),
        "end": max(ends, default=None),
        "counters": dict(Counter(name for rank in ranks.values() for name in rank.source.counters)),
        "memory_counter": first and (first.source.memory_counter or ""),
        "cost": host.cost and [host.cost.taken(), host.cost.contention],
        "first": first and _describe(host, first),
    }


def _describe(host: Host, rank: Rank) -> list[Any]:
    source = rank.source
    return [source.rank, int(host.to_job(source.init_ticks)), source.library]


def _last_moment(host: Host, rank: Rank) -> int:
    last = rank.readers[0].events.last()[1]["end"]
    return int(host.to_job(last.max(initial=rank.source.init_ticks)))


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


def mapped_files(host: Host, paths: list[str]) -> dict[str, Any]:
    sources = (rank.source for rank in host.ranks.values() if rank.state != "died")
    return find_mapped((source.pid for source in sources if isinstance(source, RankMemory)), paths)


def _if_one_build(files: list[Any]) -> Any:
    return files[0] if len({file and file[0] for file in files}) == 1 else None


STATUS = Step(
    "status.status",
    status,
    merging.fields(
        **dict.fromkeys(STATES, merging.ranks),
        starting=sum,
        terminating=any,
        alarmed=any,
        has_spans=any,
        end=max,
        counters=merging.by_key(sum),
        memory_counter=min,
        cost=max,
        first=min,
    ),
)
SITES = Step("status.sites", sites, merging.by_key(merging.first))
MAPPED_FILES = Step("status.mapped_files", mapped_files, merging.by_key(_if_one_build))
# The agent lets ranks that wait in MPI_Abort go on at either, and ends after the second.
RELEASE: Step[None, None] = Step("status.release", lambda host, _: None, merging.first)
FINISH: Step[None, None] = Step("status.finish", lambda host, _: None, merging.first)
