"""Reports a hang while it lasts: which ranks are in which call, and whom they wait for.

A job hangs when no rank has got anywhere for `hang_after`. Some of its ranks hang when they have
waited that long for nobody but each other, or for ranks that have ended.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from onlinetrace.analyses import rank_sets
from onlinetrace.analyses.hang.groups import ENDINGS, Group, Place, Stuck, describe
from onlinetrace.analyses.hang.signs import RankSigns
from onlinetrace.analyses.watcher import Findings, View, Watcher
from onlinetrace.job import Job
from onlinetrace.records import UNKNOWN_ORDINAL, WORLD

if TYPE_CHECKING:
    from onlinetrace.analyses.host import Host

_MOST_GROUPS = 32
_MOST_REACHED = 256
_LONGEST_NAP = 3.0  # seconds between two polls of one loop
# These may return for any of several reasons, of which the recorder names one.
_OPEN_ENDED = ("MPI_Waitany", "MPI_Waitsome")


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
        groups: dict[Place, Group] = {}
        for fields, values in first["groups"] + second["groups"]:
            place, group = Place(*fields), Group(*values)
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
        stuck = [self._resolve(Place(*place), Group(*group), merged) for place, group in merged["groups"]]
        whole = view.complete and not merged["moving"]
        if not whole:
            stuck = _deadlocked(stuck)
        before = self._findings.fields["hang"]
        announce = []
        if any(entry.waits for entry in stuck):
            hang = describe(stuck, whole, view)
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

    def _resolve(self, place: Place, group: Group, merged: Any) -> Stuck:
        """Work out whom a group waits for: its peers, or the members yet to enter its collective."""
        ranks = rank_sets.unpack(group.ranks)
        if place.collective == UNKNOWN_ORDINAL:
            return Stuck(place, group, ranks, rank_sets.unpack(group.peers) or None)
        members, entered = (1 << place.members) - 1 if place.comm == WORLD else 0, ranks
        for (comm, ordinal), packed in merged["reached"]:
            if comm == place.comm:
                members |= (there := rank_sets.unpack(packed))
                entered |= there if ordinal >= place.collective else 0
        return Stuck(
            place, group, ranks, members & ~entered if members.bit_count() == place.members else None
        )


_NOTHING: dict[str, Any] = {"moving": 0, "groups": [], "reached": []}


def _locate(host: "Host", number: int, signs: RankSigns) -> tuple[Place, Group]:
    own = rank_sets.pack(1 << number)
    group = Group(own, signs.since, signs.seen, rank_sets.pack(0), [], open_ended=False)
    if signs.state in ENDINGS:
        return Place(signs.state), group
    rank, call = host.ranks[number], signs.threads[0].call
    assert call
    place = Place(signs.state, int(rank.site_id(call.site)), call.comm)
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


def _deadlocked(stuck: list[Stuck]) -> list[Stuck]:
    """The groups that no rank which still moves, or is not heard from, could ever release."""
    kept = [entry for entry in stuck if not entry.waits or (entry.awaited and not entry.group.open_ended)]
    while True:
        frozen = sum(entry.ranks for entry in kept)
        still = [part for entry in kept if (part := entry.held_by(frozen))]
        if still == kept:
            return kept
        kept = still
