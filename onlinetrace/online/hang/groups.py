"""Ranks that are stuck at one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onlinetrace.model import rank_sets
from onlinetrace.model.records import UNKNOWN_ORDINAL

_MOST_PAIRS, MOST_ALIKE = 256, 16
# The states of a rank that is still, and in no call.
NOT_WAITING = ("stopped", "finalized", "aborted", "died", "outside")


class StuckAt(NamedTuple):
    state: str
    site: int = 0
    comm: int = 0
    collective: int = UNKNOWN_ORDINAL  # its ordinal
    members: int = 0  # of the collective's communicator
    root: int = -1


class Group(NamedTuple):
    """Ranks at one place."""

    ranks: bytes
    since: int  # when the last of them got there
    seen: int
    peers: bytes
    pairs: list[list[int]]  # examples of [rank, peer, tag]
    open_ended: bool  # something other than the named peers could release one of them
    is_usual: bool = False  # for one of them, as in `RankSigns`
    works: bool = False  # one of them computes something new
    is_doubtful: bool = (
        False  # one of them may well be waiting for a disk, or for a program that it has started
    )
    pace: float = 0  # the seconds that they may be silent by their own past
    usual_alike: Sequence[int] = ()

    def joined(self, other: "Group") -> "Group":
        return Group(
            rank_sets.union(self.ranks, other.ranks),
            max(self.since, other.since),
            max(self.seen, other.seen),
            rank_sets.union(self.peers, other.peers),
            sorted(self.pairs + other.pairs)[:_MOST_PAIRS],
            self.open_ended or other.open_ended,
            self.is_usual or other.is_usual,
            self.works or other.works,
            self.is_doubtful or other.is_doubtful,
            max(self.pace, other.pace),
            sorted({*self.usual_alike, *other.usual_alike})[:MOST_ALIKE],
        )


@dataclass
class Stuck:
    place: StuckAt
    group: Group
    ranks: int
    awaited: int | None  # None if it cannot be told
    call: str = ""

    @property
    def waits(self) -> bool:
        return self.place.state not in NOT_WAITING

    @property
    def common_tag(self) -> int | None:
        tags = {tag for _, _, tag in self.group.pairs}
        has_all_pairs = len(self.group.pairs) == self.ranks.bit_count()
        return min(tags) if has_all_pairs and len(tags) == 1 and min(tags) >= 0 else None

    def held_by(self, frozen: int) -> "Stuck | None":
        """The part of the group that waits for none but these ranks."""
        if not (self.awaited or 0) & ~frozen:
            return self
        pairs = [pair for pair in self.group.pairs if frozen >> pair[1] & 1]
        if not pairs:
            return None
        ranks, peers, _ = map(list, zip(*pairs, strict=True))
        return Stuck(
            self.place,
            self.group._replace(pairs=pairs),
            rank_sets.bits(ranks),
            rank_sets.bits(peers),
            self.call,
        )
