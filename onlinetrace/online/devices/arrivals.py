"""Pairs collectives across hosts, to find who came last. Times are nanoseconds.

A host says when its ranks began each one. Once all members have, the front-end tells every host when the last did.
"""

import numpy as np

from onlinetrace.arrays import Array, look_up, mix, sum_by_key, table
from onlinetrace.online.devices.replies import ARRIVAL, LATE_RANK, NAME, PAIRED, earliest
from onlinetrace.replay.meetings import waiting_time

_PART = np.dtype([(name, "i8") for name in ("key", "start", "end", "rank", "members", "name")])


class Arrivals:
    def __init__(self, most: int | None) -> None:
        """`most` of each rank's collectives wait to be paired. Older ones are given up."""
        self.by_name = np.zeros(0, NAME)  # with only the fields about pairing
        self.late_ranks = np.zeros(0, LATE_RANK)
        self.earliest = np.zeros(0, PAIRED)
        self._most = most
        self._parts: dict[int, Array] = {}  # by rank

    def add(self, rank: int, spans: Array, start: Array, end: Array) -> None:
        key = mix(spans["group"], spans["ordinal"])
        new = table(
            _PART, key=key, start=start, end=end, rank=rank, members=spans["members"], name=spans["name"]
        )
        parts = np.append(self._parts.get(rank, new[:0]), new)
        self._parts[rank] = parts[-self._most :] if self._most else parts

    def unpaired(self) -> Array:
        """An ARRIVAL for each rank's part."""
        parts = np.concatenate([np.zeros(0, _PART), *self._parts.values()])
        return table(
            ARRIVAL,
            last=parts["start"],
            count=1,
            **{name: parts[name] for name in ("key", "rank", "members")},
        )

    def settle(self, complete: Array) -> None:
        """`complete` has the ARRIVAL of collectives that all members have begun, in order of their keys."""
        for rank, parts in self._parts.items():
            place = look_up(complete["key"], parts["key"])
            self._parts[rank], parts, last = parts[place < 0], parts[place >= 0], complete[place[place >= 0]]
            waiting = waiting_time(parts["start"], parts["end"], last["last"])
            time = parts["end"] - parts["start"]
            named = table(NAME, key=parts["name"], paired=1, paired_time=time, waiting=waiting)
            late = table(LATE_RANK, key=last["rank"], count=last["rank"] == rank, waiting=waiting)
            paired = table(
                PAIRED,
                key=last["key"],
                last=last["last"],
                rank=last["rank"],
                name=parts["name"],
                waiting=waiting,
            )
            has_others = parts["members"] > 1
            self.by_name = sum_by_key([self.by_name, named])
            self.late_ranks = sum_by_key([self.late_ranks, late[has_others]])
            self.earliest = earliest([self.earliest, paired[has_others]])
