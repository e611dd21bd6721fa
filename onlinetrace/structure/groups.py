"""Which ranks belong together, and which of them serve the others."""

from typing import Literal, NamedTuple, TypedDict

import numpy as np

from onlinetrace.arrays import Array, look_up, sum_by_key
from onlinetrace.model import rank_sets

SITE_TIME = np.dtype([("key", "i8"), ("time", "f8")])
MOST_GROUPS = 16
_OUTNUMBERED = 3  # ranks with code of their own, among so many times as many others, have a role of their own
_IDLE = 0.05  # of the busiest group's work, as in a rank that only hands out tasks
_ANSWERS = 0.1  # the bytes that a server sends, as a share of those that the others send


class RankKind(TypedDict):
    """Ranks of one program that run the same code."""

    program: str
    ranks: bytes
    sites: Array  # SITE_TIME, of the calls and of the bursts before them
    is_split: bool  # they have a communicator that is neither the world nor their own


class GroupTraffic(NamedTuple):
    """Of one group."""

    ranks: int
    useful: float  # of its mean rank
    receives: int
    sends: int  # with its collectives
    bytes: int


def merge_kinds(parts: list[list[RankKind]]) -> list[RankKind]:
    """Two are one if either spends most of its time at sites that the other has too."""
    merged: list[RankKind] = []
    for kind in (kind for part in parts for kind in part):
        same, others = [kind], list[RankKind]()
        for known in merged:
            is_alike = known["program"] == kind["program"] and _share_code(known, kind)
            (same if is_alike else others).append(known)
        merged = [*others, _joined(same)]
        if len(merged) > MOST_GROUPS:
            merged = _by_program(merged, always_join=True)
    return merged


def find_groups(kinds: list[RankKind]) -> list[RankKind]:
    """In order of their ranks. Other code alone makes no group: the two sides of a ping-pong have that too."""
    return sorted(_by_program(kinds), key=lambda kind: (ranks := rank_sets.unpack(kind["ranks"])) & -ranks)


def roles(groups: list[GroupTraffic]) -> list[Literal["compute", "service"]]:
    """A service group is no majority, and is all but idle or only takes data in. The busiest of the rest compute."""
    busiest, everyone = max(group.useful for group in groups), sum(group.ranks for group in groups)
    sent = sum(group.bytes for group in groups)

    def serves(group: GroupTraffic) -> bool:
        takes_in = group.receives >= max(group.sends, 1) and group.bytes < _ANSWERS * (sent - group.bytes)
        return 2 * group.ranks <= everyone and (takes_in or group.useful < _IDLE * busiest)

    serving = [serves(group) for group in groups]
    return ["service" if is_serving and not all(serving) else "compute" for is_serving in serving]


def best_sizes(sizes: list[int], work: list[float]) -> list[int]:
    """How to share the ranks so that the slowest group is quickest, if each divides its whole `work` evenly."""
    spare = sum(sizes) - len(sizes)
    best = 1 + np.floor(spare * np.array(work) / max(sum(work), 1e-9) - 1).clip(0).astype(int)
    for _ in range(sum(sizes) - int(best.sum())):
        best[np.argmax(np.array(work) / best)] += 1
    return list(best.tolist())


def _share_code(*kinds: RankKind) -> bool:
    first, second = (kind["sites"] for kind in kinds)
    return any(
        2 * sites["time"][look_up(other["key"], sites["key"]) >= 0].sum() >= sites["time"].sum()
        for sites, other in ((first, second), (second, first))
    )


def _joined(kinds: list[RankKind]) -> RankKind:
    if len(kinds) == 1:
        return kinds[0]
    return RankKind(
        program=kinds[0]["program"],
        ranks=rank_sets.union(*(kind["ranks"] for kind in kinds)),
        sites=sum_by_key([kind["sites"] for kind in kinds]),
        is_split=any(kind["is_split"] for kind in kinds),
    )


def _by_program(kinds: list[RankKind], always_join: bool = False) -> list[RankKind]:
    """Joins a program's kinds, unless a communicator or their numbers set them apart.

    Programs beyond MOST_GROUPS are joined too.
    """
    programs: dict[str | None, list[RankKind]] = {}
    for kind in kinds:
        programs.setdefault(kind["program"] if len(programs) < MOST_GROUPS - 1 else None, []).append(kind)
    groups = []
    for of_program in programs.values():
        sizes = [rank_sets.unpack(kind["ranks"]).bit_count() for kind in of_program]
        apart = any(kind["is_split"] for kind in of_program) or max(sizes) >= _OUTNUMBERED * (
            sum(sizes) - max(sizes)
        )
        groups += of_program if apart and not always_join else [_joined(of_program)]
    return groups
