"""A host's ranks by the code that they run, and the totals of each group."""

from typing import Annotated, TypedDict

import numpy as np

from onlinetrace.arrays import Array, table
from onlinetrace.model import rank_sets
from onlinetrace.online import merging
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step
from onlinetrace.online.windows import edge_loads, rank_times
from onlinetrace.online.windows.edges import edges_of
from onlinetrace.structure import snapshot
from onlinetrace.structure.groups import SITE_TIME, RankKind, merge_kinds


class GroupTotals(TypedDict):
    load: rank_times.LoadSums
    edges: Annotated[Array, merging.tables(*snapshot.EDGE_LABELS)]
    edge_loads: Annotated[Array, edge_loads.merge]


def kinds(host: Host, _: None) -> list[RankKind]:
    """Ranks with the very same sites are taken together first, which is cheaper."""
    alike: dict[tuple[str, bytes], list[tuple[int, Array]]] = {}
    for number, rank in host.ranks.items():
        totals = rank.readers[0].taken
        times = np.bincount(totals["site"], totals["burst_ticks"] + totals["call_ticks"], len(rank.site_ids))
        order = np.argsort(rank.site_ids)
        order = order[times[order] > 0]
        alike.setdefault((rank.source.program, rank.site_ids[order].tobytes()), []).append(
            (number, times[order])
        )
    parts = []
    for (program, sites), members in alike.items():
        numbers, own_times = zip(*members, strict=True)
        sizes = [size for size, _ in host.ranks[numbers[0]].source.communicators().values()]
        kind = RankKind(
            program=program,
            ranks=rank_sets.pack(rank_sets.bits(numbers)),
            sites=table(SITE_TIME, key=np.frombuffer(sites, np.int64), time=sum(own_times)),
            is_split=sum(size < host.job.size for size in sizes) > 1,
        )
        parts.append([kind])
    return merge_kinds(parts)


def totals(host: Host, groups: list[bytes]) -> dict[int, GroupTotals]:
    """By the index of each group that has ranks here."""
    by_group, known = {}, host.part(rank_times.RankTimes)
    for index, packed in enumerate(groups):
        members = rank_sets.unpack(packed)
        if numbers := [number for number in known.times if members >> number & 1]:
            readers = [host.ranks[number].readers[0] for number in numbers]
            times = np.array([known.times[number] + known.unfinished.get(number, 0) for number in numbers])
            by_group[index] = GroupTotals(
                load=rank_times.load_sums(np.array(numbers), times),
                edges=edges_of(host, readers, [reader.taken for reader in readers]),
                edge_loads=edge_loads.of_ranks(host, numbers),
            )
    return by_group


KINDS: Step[None, list[RankKind]] = Step("groups.kinds", kinds, merge_kinds)
TOTALS = Step("groups.totals", totals, merging.by_key(merging.of(GroupTotals)))
