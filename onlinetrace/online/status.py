"""Which ranks are running, and what they are: the front-end asks this whenever a host nudges it."""

from collections import Counter
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Annotated, Any, TypedDict

from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.host import Host, Rank
from onlinetrace.online.host_cost import Taken
from onlinetrace.online.step import Step
from onlinetrace.sources.live.mapped_files import find_mapped

STATES = ("running", "finalized", "aborted", "died")

MappedFile = tuple[int, str] | None  # its fingerprint, and where it can be opened


class FirstRank(TypedDict):
    rank: int
    initialised: int  # when
    library: str | None


class Status(TypedDict):
    states: Annotated[dict[str, bytes], merging.by_key(merging.ranks)]  # the packed set of ranks in each
    starting: Annotated[int, sum]
    terminating: Annotated[bool, any]
    alarmed: Annotated[bool, any]
    calling: Annotated[list[str], lambda lists: sorted({*chain(*lists)})]
    has_spans: Annotated[bool, any]
    end: Annotated[int | None, max]  # of the last event of any rank that has finalised
    death: Annotated[int | None, max]  # of the last rank to die
    counters: Annotated[dict[str, int], merging.by_key(sum)]  # how many ranks have each
    memory_counter: Annotated[str | None, min]  # empty if some host has none
    cost: Annotated[list[float] | None, max]  # the fields of `Taken`
    first: Annotated[FirstRank | None, partial(min, key=itemgetter("rank"))]


def status(host: Host, _: None) -> Status:
    host.now()
    ranks = host.ranks
    alarmed, calling, host.alarmed, host.calling = host.alarmed, host.calling, False, set()
    states = {state: [number for number, rank in ranks.items() if rank.state == state] for state in STATES}
    ends = [_last_moment(host, rank) for rank in ranks.values() if rank.state == "finalized"]
    deaths = [
        int(host.to_job(rank.ended_at)) for rank in ranks.values() if rank.state == "died" and rank.ended_at
    ]
    first = next(iter(ranks.values()), None)
    return Status(
        states={state: rank_sets.pack(rank_sets.bits(members)) for state, members in states.items()},
        starting=len(host.starting),
        terminating=host.terminating,
        alarmed=alarmed,
        calling=sorted(calling),
        has_spans=any(rank.has_spans for rank in ranks.values()),
        end=max(ends, default=None),
        death=max(deaths, default=None),
        counters=dict(Counter(name for rank in ranks.values() for name in rank.source.counters)),
        memory_counter=(first.source.memory_counter or "") if first else None,
        cost=_taken(host),
        first=_describe(host, first) if first else None,
    )


def _taken(host: Host) -> list[float] | None:
    if not (cost := host.cost):
        return None
    samplers = (rank.sampler for rank in host.ranks.values() if rank.sampler)
    by_sampler = sum(sampler.seconds_taken(host.tick_length) for sampler in samplers) / max(
        len(host.ranks), 1
    )
    by_readings = sum(memory.reading_seconds() for memory in host.memories.values()) / max(len(host.ranks), 1)
    by_processes = cost.taken()
    whole = by_processes + by_sampler + by_readings + cost.start_delay
    return list(Taken(whole, by_processes, by_readings, by_sampler, cost.start_delay, cost.contention))


def _describe(host: Host, rank: Rank) -> FirstRank:
    source = rank.source
    return FirstRank(
        rank=source.rank, initialised=int(host.to_job(source.init_ticks)), library=source.library
    )


def _last_moment(host: Host, rank: Rank) -> int:
    last = rank.readers[0].events.last()[1]["end"]
    return int(host.to_job(last.max(initial=rank.source.init_ticks)))


def sites(host: Host, wanted: list[int]) -> dict[int, list[Any]]:
    """The fields of each `Site`, in order."""
    known: dict[int, list[Any]] = {}
    missing = set(wanted)
    for rank in host.ranks.values():
        rank.learn_sites()
        known |= {site.id: list(site) for site in rank.sites if site.id in missing}
        missing -= known.keys()
        if not missing:
            break
    return known


def mapped_files(host: Host, paths: list[str]) -> dict[str, MappedFile]:
    pids = (memory.pid for number, memory in host.memories.items() if host.ranks[number].state != "died")
    return find_mapped(pids, paths)


def _if_one_build(files: list[MappedFile]) -> MappedFile:
    return files[0] if len({file and file[0] for file in files}) == 1 else None


STATUS = Step("status.status", status, merging.of(Status))
SITES = Step("status.sites", sites, merging.by_key(merging.first))
MAPPED_FILES = Step("status.mapped_files", mapped_files, merging.by_key(_if_one_build))
# The agent lets ranks that wait at a bad end go on at either, and ends after the second. That kills them if it is true.
RELEASE: Step[None, None] = Step("status.release", lambda host, _: None, merging.first)
FINISH: Step[bool, None] = Step("status.finish", lambda host, _: None, merging.first)
