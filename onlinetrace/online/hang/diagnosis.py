"""Whom stuck ranks wait for, why they cannot go on, and which of them are most likely to blame."""

from collections import defaultdict
from itertools import permutations
from typing import NamedTuple

from onlinetrace.model import rank_sets
from onlinetrace.model.calls import call_info
from onlinetrace.model.endings import HangCause
from onlinetrace.model.records import UNKNOWN_ORDINAL
from onlinetrace.online.hang.groups import Group, Stuck, StuckAt
from onlinetrace.online.hang.leaf import Reached

_ONE_WAY = {"send": "send", "receive": "receive", "probe": "receive"}  # by role


class Diagnosis(NamedTuple):
    cause: HangCause
    suspects: list[int]  # sets of ranks, the likeliest first
    is_proven: bool = False  # no wait would end it, so the job's pace does not matter
    cycle: tuple[int, ...] = ()
    clash: tuple[
        tuple[int, str, int], ...
    ] = ()  # ranks, with the call and the root that they have at one collective


def resolve(place: StuckAt, group: Group, call: str, reached: Reached, size: int) -> Stuck:
    """Works out whom a group waits for: its peers, or the members yet to enter its collective."""
    ranks = rank_sets.unpack(group.ranks)
    if place.collective == UNKNOWN_ORDINAL:
        return Stuck(place, group, ranks, rank_sets.unpack(group.peers) or None, call)
    members, entered = (1 << place.members) - 1 if place.members == size else 0, ranks
    for comm, ordinal, *_, packed in reached:
        if comm == place.comm:
            members |= (there := rank_sets.unpack(packed))
            entered |= there if ordinal >= place.collective else 0
    return Stuck(
        place, group, ranks, members & ~entered if members.bit_count() == place.members else None, call
    )


def deadlocked(stuck: list[Stuck]) -> list[Stuck]:
    """The groups that no rank which still moves, or is not heard from, could ever release."""
    kept = [
        entry
        for entry in stuck
        if entry.place.state != "outside"
        and (not entry.waits or (entry.awaited and not entry.group.open_ended))
    ]
    while True:
        frozen = sum(entry.ranks for entry in kept)
        still = [part for entry in kept if (part := entry.held_by(frozen))]
        if still == kept:
            return kept
        kept = still


def diagnose(stuck: list[Stuck], reached: Reached) -> Diagnosis:
    awaited = 0
    for entry in stuck:
        awaited |= entry.awaited or 0
    ordered = sorted(stuck, key=lambda entry: _suspicion(entry, awaited))
    suspects = [ranks for entry in ordered for ranks in (entry.ranks & awaited, entry.ranks) if ranks]
    waiting = [entry for entry in stuck if entry.waits]
    if clash := _clash(stuck, reached):
        return Diagnosis("mismatch", [ranks for ranks, *_ in clash] + suspects, is_proven=True, clash=clash)
    if any(entry.place.state not in ("waiting", "polling", "finalized") for entry in stuck):
        return Diagnosis("stuck", suspects)
    ended = sum(entry.ranks for entry in stuck if entry.place.state == "finalized")
    if any(entry.place.collective >= 0 and (entry.awaited or 0) & ended for entry in waiting):
        return Diagnosis("mismatch", suspects, is_proven=True)
    if not all(entry.awaited or entry.group.open_ended for entry in waiting):
        return Diagnosis("stuck", suspects)
    is_proven = not any(entry.group.works or entry.place.state == "polling" for entry in waiting)
    return Diagnosis("deadlock", suspects, is_proven and not _may_be_a_transfer(waiting), _cycle(ordered))


def _suspicion(stuck: Stuck, awaited: int) -> tuple[bool | int, ...]:
    """First come those that are awaited and not waiting; then those off their routine, outside collectives, and few."""
    is_idle = stuck.place.state == "finalized" and not stuck.ranks & awaited
    return (
        is_idle,
        stuck.waits,
        not stuck.waits and not stuck.ranks & awaited,
        stuck.waits and stuck.group.is_usual,
        stuck.place.collective >= 0,
        stuck.ranks.bit_count(),
        stuck.ranks & -stuck.ranks,
    )


def _clash(stuck: list[Stuck], reached: Reached) -> tuple[tuple[int, str, int], ...]:
    """The first collective for which members made different calls, or gave different roots. The fewest come first."""
    entered = defaultdict[tuple[int, int], list[tuple[int, str, int]]](list)
    in_use = {entry.place.comm for entry in stuck if entry.waits and entry.place.comm}
    for comm, ordinal, call, root, ranks in reached:
        if (
            comm in in_use
            and ordinal != UNKNOWN_ORDINAL
            and call_info(call).role in ("collective", "communicator")
        ):
            entered[comm, ordinal].append((rank_sets.unpack(ranks), call, root))
    usual = sum(entry.ranks for entry in stuck if entry.group.is_usual)
    for _, sides in sorted(entered.items()):
        differs = (
            len({call for _, call, _ in sides}) > 1 or len({root for *_, root in sides if root >= 0}) > 1
        )
        if differs:
            return tuple(
                sorted(sides, key=lambda side: (side[0].bit_count(), bool(side[0] & usual), side[0]))
            )
    return ()


def _may_be_a_transfer(waiting: list[Stuck]) -> bool:
    """Ranks that exchange a very large message wait for each other too."""
    between_two = [entry for entry in waiting if entry.place.collective == UNKNOWN_ORDINAL]
    ways = [_ONE_WAY.get(call_info(entry.call).role) for entry in between_two]
    peers = sum(entry.ranks for entry in between_two)
    if any(
        not way and (entry.awaited or peers) & peers for entry, way in zip(between_two, ways, strict=True)
    ):
        return True
    return any(
        (way, other_way) == ("send", "receive")
        and (sender.awaited or 0) & receiver.ranks
        and sender.place.comm == receiver.place.comm
        and (None in (sender.common_tag, receiver.common_tag) or sender.common_tag == receiver.common_tag)
        for (sender, way), (receiver, other_way) in permutations(zip(between_two, ways, strict=True), 2)
    )


def _cycle(stuck: list[Stuck]) -> tuple[int, ...]:
    """Each waits for the next, and the last for the first. Empty if the examples do not close one."""
    waiting = sum(entry.ranks for entry in stuck if entry.waits)
    peers = {rank: peer for entry in stuck for rank, peer, _ in entry.group.pairs}
    path: dict[int, None] = {}
    rank: int | None = _lowest(stuck[0].ranks)
    while rank is not None and rank not in path:
        path[rank] = None
        entry = next((entry for entry in stuck if entry.ranks >> rank & 1), None)
        # MPI_Finalize is a collective of all ranks.
        others = (
            0
            if not entry
            else waiting
            if not entry.waits
            else entry.awaited
            if entry.place.collective >= 0
            else 0
        )
        rank = peers.get(rank, _lowest(others) if others else None)
    return () if rank is None else tuple(path)[list(path).index(rank) :]


def _lowest(ranks: int) -> int:
    return (ranks & -ranks).bit_length() - 1
