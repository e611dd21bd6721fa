"""Pairs collectives across hosts, to find who came last. Times are nanoseconds.

A host says when its ranks began each one. Once all members have, the front-end tells every host when the last did.
"""

from typing import Any

import numpy as np

from onlinetrace.arrays import Array, look_up, mix, sum_by_key, table

_PART = np.dtype([(name, "i8") for name in ("key", "start", "end", "rank", "members", "name")])
_ARRIVAL = np.dtype([(name, "i8") for name in ("key", "last", "rank", "members", "count")])
_WAITING = np.dtype([(name, "i8") for name in ("key", "count", "time", "waiting")])
_FIRST = np.dtype([(name, "i8") for name in ("key", "last", "rank", "name", "waiting")])
_MOST_LISTED = 256


class Arrivals:
    def __init__(self, most: int | None) -> None:
        """`most` of each rank's collectives wait to be paired. Older ones are given up."""
        self._most = most
        self._parts: dict[int, Array] = {}
        self._by_name, self._by_rank, self._first = (
            np.zeros(0, _WAITING),
            np.zeros(0, _WAITING),
            np.zeros(0, _FIRST),
        )

    def add(self, rank: int, spans: Array, start: Array, end: Array) -> None:
        own = {name: spans[name] for name in ("members", "name")}
        new = table(_PART, key=mix(spans["group"], spans["ordinal"]), start=start, end=end, rank=rank, **own)
        parts = np.append(self._parts.get(rank, new[:0]), new)
        self._parts[rank] = parts[-self._most :] if self._most else parts

    def settle(self, complete: Array) -> None:
        for rank, parts in self._parts.items():
            found = look_up(complete["key"], parts["key"])
            self._parts[rank], parts, whole = parts[found < 0], parts[found >= 0], complete[found[found >= 0]]
            waiting = np.maximum(np.minimum(whole["last"], parts["end"]) - parts["start"], 0)
            named = table(
                _WAITING, key=parts["name"], count=1, time=parts["end"] - parts["start"], waiting=waiting
            )
            late = table(_WAITING, key=whole["rank"], count=whole["rank"] == rank, waiting=waiting)
            each = table(
                _FIRST, name=parts["name"], waiting=waiting, **{n: whole[n] for n in ("key", "last", "rank")}
            )
            shared = parts["members"] > 1
            self._by_name = sum_by_key([self._by_name, named])
            self._by_rank = sum_by_key([self._by_rank, late[shared]])
            self._first = first_ones([self._first, each[shared]])

    def sums(self) -> dict[str, Any]:
        parts = np.concatenate([np.zeros(0, _PART), *self._parts.values()])
        own = {name: parts[name] for name in ("key", "rank", "members")}
        return {
            "arrivals": latest([table(_ARRIVAL, last=parts["start"], count=1, **own)]),
            "waiting": self._by_name,
            "late": self._by_rank,
            "first": self._first,
        }


def latest(tables: list[Array]) -> Array:
    rows = np.concatenate(tables)
    return sum_by_key([rows[np.argsort(-rows["last"], kind="stable")]], ["last", "rank", "members"])


def first_ones(tables: list[Array]) -> Array:
    rows = sum_by_key(tables, ["last", "rank", "name"])
    return np.asarray(rows[np.argsort(rows["last"], kind="stable")[:_MOST_LISTED]])
