"""Ranks that are stuck at one place, and the report's words for them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from onlinetrace.model import rank_sets
from onlinetrace.model.calls import call_info
from onlinetrace.model.records import UNKNOWN_ORDINAL

_MOST_PAIRS, _PAIRS_LISTED, _PAIRS_IN_WORDS = 256, 16, 4
_GROUPS_IN_WORDS = 6
ENDINGS = {
    "stopped": "stopped by a signal or a debugger",
    "finalized": "in or past MPI_Finalize",
    "aborted": "in MPI_Abort",
    "died": "dead",
}


class Place(NamedTuple):
    state: str
    site: int = 0
    comm: int = 0
    collective: int = UNKNOWN_ORDINAL  # its ordinal
    members: int = 0  # of the collective's communicator


class Group(NamedTuple):
    """Ranks at one place."""

    ranks: bytes
    since: int  # when the last of them got there
    seen: int
    peers: bytes
    pairs: list[list[int]]  # examples of [rank, peer, tag]
    open_ended: bool  # something other than the named peers could release one of them

    def joined(self, other: "Group") -> "Group":
        return Group(
            rank_sets.union(self.ranks, other.ranks),
            max(self.since, other.since),
            max(self.seen, other.seen),
            rank_sets.union(self.peers, other.peers),
            sorted(self.pairs + other.pairs)[:_MOST_PAIRS],
            self.open_ended or other.open_ended,
        )


@dataclass
class Stuck:
    place: Place
    group: Group
    ranks: int
    awaited: int | None  # None if it cannot be told

    @property
    def waits(self) -> bool:
        return self.place.state not in ENDINGS

    @property
    def has_all_pairs(self) -> bool:
        return len(self.group.pairs) == self.ranks.bit_count()

    def held_by(self, frozen: int) -> "Stuck | None":
        """The part of the group that waits for none but these ranks."""
        if not (self.awaited or 0) & ~frozen:
            return self
        pairs = [pair for pair in self.group.pairs if frozen >> pair[1] & 1]
        if not pairs:
            return None
        ranks, peers, _ = map(list, zip(*pairs, strict=True))
        return Stuck(
            self.place, self.group._replace(pairs=pairs), rank_sets.bits(ranks), rank_sets.bits(peers)
        )


def describe(
    stuck: list[Stuck], whole: bool, zero: int, sites: Callable[[int], dict[str, Any]]
) -> dict[str, Any]:
    # Ranks outside collectives, and small groups, are more often the cause than the victims.
    stuck = sorted(
        stuck, key=lambda s: (not s.waits, s.place.collective >= 0, s.ranks.bit_count(), s.ranks & -s.ranks)
    )
    since = max(entry.group.since for entry in stuck if entry.waits)
    duration = (max(entry.group.seen for entry in stuck if entry.waits) - since) / 1e9
    groups = [_entry(entry, zero, sites) for entry in stuck]
    if not whole:
        headline = f"Part of the job hangs: ranks have waited {duration:.0f} s for others that cannot answer."
    elif any(call_info(group["call"] or "").role == "io" for group in groups):
        headline = f"The job hangs, or its I/O is very slow: no rank has got further for {duration:.0f} s."
    elif any(group["state"] == "polling" for group in groups):
        headline = (
            f"No MPI call has completed for {duration:.0f} s. The job hangs, unless ranks work between "
            "their polls too little to be measured."
        )
    else:
        headline = f"The job seems to hang: no rank has got further for {duration:.0f} s."
    return {
        "since": (since - zero) / 1e9,
        "duration": duration,
        "whole_job": whole,
        "groups": groups,
        "lines": [headline, *(group["text"] for group in groups[:_GROUPS_IN_WORDS])],
    }


def _entry(stuck: Stuck, zero: int, sites: Callable[[int], dict[str, Any]]) -> dict[str, Any]:
    place, group = stuck.place, stuck.group
    site = sites(place.site) if stuck.waits else {}
    text = f"{rank_sets.phrase(stuck.ranks).capitalize()}: "
    if stuck.waits:
        text += f"{place.state} in {site.get('call')} at {site.get('code')}"
        if (
            stuck.has_all_pairs
            and len(group.pairs) <= _PAIRS_IN_WORDS
            and (stuck.awaited or 0).bit_count() > 1
        ):
            text += "".join(f", rank {rank} for rank {peer}" for rank, peer, _ in group.pairs)
        elif stuck.awaited:
            text += f", for {rank_sets.phrase(stuck.awaited)}"
        elif stuck.awaited == 0:
            text += ", though every member has entered a collective there"
        tags = {tag for _, _, tag in group.pairs}
        if stuck.has_all_pairs and len(tags) == 1 and min(tags) >= 0:
            text += f" (tag {min(tags)})"
    else:
        text += ENDINGS[place.state]
    return {
        "ranks": rank_sets.text(stuck.ranks),
        "count": stuck.ranks.bit_count(),
        "state": place.state,
        "call": site.get("call"),
        "site": str(place.site) if stuck.waits else None,
        "code": site.get("code"),
        "since": (group.since - zero) / 1e9,
        "waiting_for": None if stuck.awaited is None else rank_sets.text(stuck.awaited),
        "peers": [
            {"rank": rank, "peer": peer, "tag": tag if tag >= 0 else None}
            for rank, peer, tag in group.pairs[:_PAIRS_LISTED]
        ],
        "text": text + ".",
    }
