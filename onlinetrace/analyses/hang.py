"""Reports a hang while it lasts: which ranks are in which call, and whom they wait for.

A job hangs when no rank has got anywhere for `hang_after`. Some of its ranks hang when they have
waited that long for nobody but each other, or for ranks that have ended.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from onlinetrace.analyses import rank_sets
from onlinetrace.analyses.hang_signs import RankSigns
from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job
from onlinetrace.records import UNKNOWN_ORDINAL, WORLD

if TYPE_CHECKING:
    from onlinetrace.analyses.host import Host

_MOST_GROUPS = 32
_MOST_REACHED = 256
_MOST_PAIRS = 16
_GROUPS_IN_WORDS = 6
_LONGEST_NAP = 3.0  # seconds between two polls of one loop
# These may return for any of several reasons, of which the recorder names one.
_OPEN_ENDED = ("MPI_Waitany", "MPI_Waitsome")
_ENDINGS = {
    "stopped": "stopped by a signal or a debugger",
    "finalized": "in or past MPI_Finalize",
    "aborted": "in MPI_Abort",
    "died": "dead",
}


class _Place(NamedTuple):
    state: str
    site: int = 0
    comm: int = 0
    collective: int = UNKNOWN_ORDINAL  # its ordinal
    members: int = 0  # of the collective's communicator


class _Group(NamedTuple):
    """Ranks at one place."""

    ranks: bytes
    since: int  # when the last of them got there
    seen: int
    peers: bytes
    pairs: list[list[int]]  # examples of [rank, peer, tag]
    open_ended: bool  # something other than the named peers could release one of them

    def joined(self, other: "_Group") -> "_Group":
        return _Group(
            rank_sets.union(self.ranks, other.ranks),
            max(self.since, other.since),
            max(self.seen, other.seen),
            rank_sets.union(self.peers, other.peers),
            sorted(self.pairs + other.pairs)[:_MOST_PAIRS],
            self.open_ended or other.open_ended,
        )


@dataclass
class _Stuck:
    place: _Place
    group: _Group
    ranks: int
    awaited: int | None  # None if it cannot be told

    @property
    def waits(self) -> bool:
        return self.place.state not in _ENDINGS


class Hang(Watcher):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._patience = round(job.config.hang_after * 1e9)
        self._signs: dict[int, RankSigns] = {}
        self._findings = Findings({"hang": None})

    def leaf(self, host: "Host") -> dict[str, Any]:
        now, moving = host.now(), 0
        groups, reached = [], defaultdict(list)
        for number, rank in host.ranks.items():
            if number not in self._signs:
                nap = min(round(_LONGEST_NAP * 1e9), self._patience // 4)
                self._signs[number] = RankSigns(rank.memory, lambda ticks: int(host.to_job(ticks)), nap)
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
            [key, rank_sets.pack(rank_sets.bits(reached[key]))] for key in sorted(reached)[:_MOST_REACHED]
        ]
        return self.merge({"moving": moving, "groups": groups, "reached": packed}, _NOTHING)

    @staticmethod
    def merge(first: Any, second: Any) -> dict[str, Any]:
        groups: dict[_Place, _Group] = {}
        for fields, values in first["groups"] + second["groups"]:
            place, group = _Place(*fields), _Group(*values)
            groups[place] = groups[place].joined(group) if place in groups else group
        reached: dict[tuple[int, int], bytes] = {}
        for (comm, ordinal), ranks in first["reached"] + second["reached"]:
            key = comm, ordinal
            reached[key] = rank_sets.union(reached[key], ranks) if key in reached else ranks
        return {
            "moving": first["moving"] + second["moving"],
            "groups": sorted(groups.items())[:_MOST_GROUPS],
            "reached": sorted(reached.items())[:_MOST_REACHED],
        }

    def root(self, merged: Any, view: View) -> Findings:
        stuck = [self._resolve(_Place(*place), _Group(*group), merged) for place, group in merged["groups"]]
        whole = view.complete and not merged["moving"]
        if not whole:
            stuck = _deadlocked(stuck)
        before = self._findings.fields["hang"]
        announce = []
        if any(entry.waits for entry in stuck):
            hang = _describe(stuck, whole, view)
            self._findings = Findings({"hang": hang}, {"hang": " ".join(hang["lines"])})
            if not before or before["whole_job"] < whole:
                announce = hang["lines"]
        elif before and view.complete:
            message = (
                f"From {before['since']:.0f} s into the run, ranks stood still in MPI for at least "
                f"{before['duration']:.0f} s. Then they went on, so it was not a hang."
            )
            self._findings, announce = Findings({"hang": None}, {"stall": message}), [message]
        return Findings(self._findings.fields, self._findings.warnings, announce)

    def _resolve(self, place: _Place, group: _Group, merged: Any) -> _Stuck:
        """Work out whom a group waits for: its peers, or the members yet to enter its collective."""
        ranks = rank_sets.unpack(group.ranks)
        if place.collective == UNKNOWN_ORDINAL:
            return _Stuck(place, group, ranks, rank_sets.unpack(group.peers) or None)
        members, entered = (1 << place.members) - 1 if place.comm == WORLD else 0, ranks
        for (comm, ordinal), packed in merged["reached"]:
            if comm == place.comm:
                members |= (there := rank_sets.unpack(packed))
                entered |= there if ordinal >= place.collective else 0
        return _Stuck(
            place, group, ranks, members & ~entered if members.bit_count() == place.members else None
        )


_NOTHING: dict[str, Any] = {"moving": 0, "groups": [], "reached": []}


def _locate(host: "Host", number: int, signs: RankSigns) -> tuple[_Place, _Group]:
    own = rank_sets.pack(1 << number)
    group = _Group(own, signs.since, signs.seen, rank_sets.pack(0), [], open_ended=False)
    if signs.state in _ENDINGS:
        return _Place(signs.state), group
    rank, call = host.ranks[number], signs.threads[0].call
    assert call
    place = _Place(signs.state, int(rank.site_id(call.site)), call.comm)
    name = rank.memory.sites(call.site)[0].call
    group = group._replace(
        open_ended=signs.state == "polling" or len(signs.threads) > 1 or name in _OPEN_ENDED
    )
    # Only a collective has an ordinal, no tag, and a peer (its root) that it need not be waiting for.
    if call.ordinal != UNKNOWN_ORDINAL and call.tag < 0:
        members, _ = rank.memory.communicators().get(call.comm, (0, 0))
        return place._replace(collective=call.ordinal, members=members), group
    if call.peer < 0:
        return place, group._replace(open_ended=True)
    return place, group._replace(peers=rank_sets.pack(1 << call.peer), pairs=[[number, call.peer, call.tag]])


def _deadlocked(stuck: list[_Stuck]) -> list[_Stuck]:
    """The groups that no rank which still moves, or is not heard from, could ever release."""
    kept = [entry for entry in stuck if not entry.waits or (entry.awaited and not entry.group.open_ended)]
    while True:
        frozen = sum(entry.ranks for entry in kept)
        still = [entry for entry in kept if not (entry.awaited or 0) & ~frozen]
        if len(still) == len(kept):
            return kept
        kept = still


def _describe(stuck: list[_Stuck], whole: bool, view: View) -> dict[str, Any]:
    # Ranks outside collectives, and small groups, are more often the cause than the victims.
    stuck = sorted(
        stuck, key=lambda s: (not s.waits, s.place.collective >= 0, s.ranks.bit_count(), s.ranks & -s.ranks)
    )
    since = max(entry.group.since for entry in stuck if entry.waits)
    duration = (max(entry.group.seen for entry in stuck if entry.waits) - since) / 1e9
    groups = [_entry(entry, view) for entry in stuck]
    if not whole:
        headline = (
            f"Part of the job hangs: for {duration:.0f} s, ranks have waited for others that cannot answer."
        )
    elif any((group["call"] or "").startswith("MPI_File_") for group in groups):
        headline = f"The job hangs, or its I/O is very slow: no rank has got further for {duration:.0f} s."
    else:
        headline = f"The job seems to hang: no rank has got further for {duration:.0f} s."
    return {
        "since": (since - view.zero) / 1e9,
        "duration": duration,
        "whole_job": whole,
        "groups": groups,
        "lines": [headline, *(group["text"] for group in groups[:_GROUPS_IN_WORDS])],
    }


def _entry(stuck: _Stuck, view: View) -> dict[str, Any]:
    place, group = stuck.place, stuck.group
    site = view.site(place.site) if stuck.waits else {}
    text = f"{rank_sets.phrase(stuck.ranks).capitalize()}: "
    if stuck.waits:
        text += f"{place.state} in {site.get('call')} at {site.get('code')}"
        if stuck.awaited:
            text += f", for {rank_sets.phrase(stuck.awaited)}"
        elif stuck.awaited == 0:
            text += ", though every member has entered a collective there"
        if len(tags := {tag for _, _, tag in group.pairs}) == 1 and min(tags) >= 0:
            text += f" (tag {min(tags)})" * (len(group.pairs) == stuck.ranks.bit_count())
    else:
        text += _ENDINGS[place.state]
    return {
        "ranks": rank_sets.text(stuck.ranks),
        "count": stuck.ranks.bit_count(),
        "state": place.state,
        "call": site.get("call"),
        "site": str(place.site) if stuck.waits else None,
        "code": site.get("code"),
        "since": (group.since - view.zero) / 1e9,
        "waiting_for": None if stuck.awaited is None else rank_sets.text(stuck.awaited),
        "peers": [
            {"rank": rank, "peer": peer, "tag": tag if tag >= 0 else None} for rank, peer, tag in group.pairs
        ],
        "text": text + ".",
    }
