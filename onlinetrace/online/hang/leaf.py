"""Which of a host's ranks have stood still for `hang_after`, in which call, and for whom they wait."""

from collections import defaultdict
from itertools import chain
from typing import Annotated, TypedDict

from onlinetrace.model import rank_sets
from onlinetrace.model.calls import call_info
from onlinetrace.model.records import UNKNOWN_ORDINAL
from onlinetrace.online import merging
from onlinetrace.online.hang.groups import NOT_WAITING, Group, StuckAt
from onlinetrace.online.hang.signs import RankSigns
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

_MOST_GROUPS = 32
_MOST_REACHED = 256
_LONGEST_NAP = 3.0  # seconds between two polls of one loop


Groups = list[tuple[StuckAt, Group]]  # they arrive as plain lists
# A communicator, a collective's ordinal, and the ranks whose last it is.
Reached = list[tuple[int, int, bytes]]


def _merge_groups(lists: list[Groups]) -> Groups:
    groups: dict[StuckAt, Group] = {}
    for place_fields, group_fields in chain(*lists):
        place, group = StuckAt(*place_fields), Group(*group_fields)
        groups[place] = groups[place].joined(group) if place in groups else group
    return sorted(groups.items())[:_MOST_GROUPS]


def _merge_reached(lists: list[Reached]) -> Reached:
    sets = defaultdict[tuple[int, int], list[bytes]](list)
    for comm, ordinal, ranks in chain(*lists):
        sets[comm, ordinal].append(ranks)
    return [(*key, rank_sets.union(*sets[key])) for key in sorted(sets)[:_MOST_REACHED]]


class Standstill(TypedDict):
    moving: Annotated[int, sum]  # how many ranks are not part of it
    groups: Annotated[Groups, _merge_groups]
    reached: Annotated[Reached, _merge_reached]


class HangLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._patience = round(host.job.config.hang_after * 1e9)
        self._signs: dict[int, RankSigns] = {}

    def look(self) -> Standstill:
        host = self._host
        now, moving = host.now(), 0
        groups, reached = [], defaultdict(list)
        for number, rank in host.ranks.items():
            if number not in self._signs:
                nap = min(round(_LONGEST_NAP * 1e9), self._patience // 4)
                self._signs[number] = RankSigns(
                    host.memories[number], lambda ticks: int(host.to_job(ticks)), nap
                )
            signs = self._signs[number]
            signs.look(now, rank.state)
            if signs.state == "moving" or signs.seen - signs.since < self._patience:
                moving += 1
                continue
            place, group = _locate(host, number, signs)
            groups.append((place, group))
            last = signs.collectives_reached()
            if place.collective != UNKNOWN_ORDINAL:
                last[place.comm] = max(place.collective, last.get(place.comm, 0))
            for key in last.items():
                reached[key].append(number)
        packed = [
            (*key, rank_sets.pack(rank_sets.bits(reached[key]))) for key in sorted(reached)[:_MOST_REACHED]
        ]
        return {"moving": moving, "groups": _merge_groups([groups]), "reached": packed}


def _locate(host: Host, number: int, signs: RankSigns) -> tuple[StuckAt, Group]:
    group = Group(
        rank_sets.pack(1 << number), signs.since, signs.seen, rank_sets.pack(0), [], open_ended=False
    )
    if signs.state in NOT_WAITING:
        return StuckAt(signs.state), group
    rank, call = host.ranks[number], signs.threads[0].call
    assert call
    place = StuckAt(signs.state, int(rank.site_id(call.site)), call.comm)
    name = rank.source.sites(call.site)[0].call
    group = group._replace(
        open_ended=signs.state == "polling" or len(signs.threads) > 1 or call_info(name).waits_for_any
    )
    # Only a collective has an ordinal, no tag, and a peer (its root) that it need not be waiting for.
    if call.ordinal != UNKNOWN_ORDINAL and call.tag < 0:
        members, _ = rank.source.communicators().get(call.comm, (0, 0))
        return place._replace(collective=call.ordinal, members=members), group
    if call.peer < 0:
        return place, group._replace(open_ended=True)
    return place, group._replace(peers=rank_sets.pack(1 << call.peer), pairs=[[number, call.peer, call.tag]])


LOOK: Step[None, Standstill] = Step(
    "hang.look", lambda host, _: host.part(HangLeaf).look(), merging.of(Standstill)
)
