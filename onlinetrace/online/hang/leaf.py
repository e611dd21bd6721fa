"""Which of a host's ranks stand still, in which call, and for whom they wait."""

import math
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
_HELD_UP = 5e9  # ns without a tick, which mean that the whole job was suspended


Groups = list[tuple[StuckAt, Group]]  # they arrive as plain lists
# A communicator, a collective's ordinal, its call and its root, and the ranks whose last it is.
Reached = list[tuple[int, int, str, int, bytes]]


def _merge_groups(lists: list[Groups]) -> Groups:
    groups: dict[StuckAt, Group] = {}
    for place_fields, group_fields in chain(*lists):
        place, group = StuckAt(*place_fields), Group(*group_fields)
        groups[place] = groups[place].joined(group) if place in groups else group
    return sorted(groups.items())[:_MOST_GROUPS]


def _merge_reached(lists: list[Reached]) -> Reached:
    sets = defaultdict[tuple[int, int, str, int], list[bytes]](list)
    for comm, ordinal, call, root, ranks in chain(*lists):
        sets[comm, ordinal, call, root].append(ranks)
    return [(*key, rank_sets.union(*sets[key])) for key in sorted(sets)[:_MOST_REACHED]]


class Standstill(TypedDict):
    moving: Annotated[int, sum]  # how many ranks are not part of it
    quiet: Annotated[int, sum]  # those of them that may be, at the next look
    groups: Annotated[Groups, _merge_groups]
    reached: Annotated[Reached, _merge_reached]


class HangLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._nap = round(min(_LONGEST_NAP, (host.job.config.hang_after or math.inf) / 4) * 1e9)
        self._signs: dict[int, RankSigns] = {}
        self._ticked: int | None = None
        self._resumed = 0
        host.on_tick.append(self._tick)

    def look(self) -> Standstill:
        host = self._host
        if self._ticked:
            self._tick()
        now, groups, reached = host.now(), Groups(), Reached()
        for number in host.ranks.keys() - self._signs.keys():
            self._signs[number] = RankSigns(host, number, self._nap)
        for signs in self._signs.values():
            signs.look(now, self._resumed)
        states = [signs.state for signs in self._signs.values()]
        if "waiting" in states or "polling" in states or "moving" not in states:
            for number, signs in self._signs.items():
                if signs.state not in ("moving", "quiet"):
                    groups.append(_locate(host, number, signs))
                    reached += _reached(host, number, groups[-1][0], signs)
        return Standstill(
            moving=states.count("moving") + states.count("quiet"),
            quiet=states.count("quiet"),
            groups=_merge_groups([groups]),
            reached=_merge_reached([reached]),
        )

    def _tick(self) -> None:
        now = self._host.local_time()
        if self._ticked and now - self._ticked > _HELD_UP:
            self._resumed = self._host.now()
        self._ticked = now


def _reached(host: Host, number: int, place: StuckAt, signs: RankSigns) -> Reached:
    last, rank = host.memories[number].last_collectives(), host.ranks[number]
    if (call := signs.threads[0].call if signs.threads else None) and place.collective > last.get(
        place.comm, (-1,)
    )[0]:
        last[place.comm] = place.collective, call.site, place.root
    rank.learn_sites()
    return [
        (comm, ordinal, rank.sites[site].call, root, rank_sets.pack(1 << number))
        for comm, (ordinal, site, root) in last.items()
    ]


def _locate(host: Host, number: int, signs: RankSigns) -> tuple[StuckAt, Group]:
    condition, is_driver = (
        signs.condition,
        signs.condition.has_children and not host.memories[number].has_calls,
    )
    group = Group(
        rank_sets.pack(1 << number),
        signs.since,
        signs.seen,
        peers=rank_sets.NOBODY,
        pairs=[],
        open_ended=False,
        usual_alike=signs.usual_alike,
        is_usual=signs.is_usual and host.ranks[number].state != "finalized",
        works=condition.works,
        is_doubtful=condition.is_on_disk or is_driver,
        pace=max(signs.pace, (signs.awake_by - signs.since) / 1e9 + 1),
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
        return place._replace(collective=call.ordinal, members=members, root=max(call.peer, -1)), group
    if call.peer < 0:
        return place, group._replace(open_ended=True)
    return place, group._replace(peers=rank_sets.pack(1 << call.peer), pairs=[[number, call.peer, call.tag]])


LOOK: Step[None, Standstill] = Step(
    "hang.look", lambda host, _: host.part(HangLeaf).look(), merging.of(Standstill)
)
