"""Follows a few of a host's ranks closely enough to find what recurs in them."""

import numpy as np

from onlinetrace.arrays import Columns
from onlinetrace.online.host import Host
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.structure.recurring import Occasions

_MOST_RANKS = 4


class LongBursts:
    """The first rank is followed, since it is the one that writes. So are those that had the longest bursts."""

    def __init__(self, host: Host) -> None:
        self.followed: dict[StreamReader, Occasions] = {}
        self._host = host

    def note(self, readers: list[StreamReader], bursts: Columns) -> None:
        if not len(bursts["wall"]):
            return
        first, longest = readers[0], int(bursts["wall"].argmax())
        self.followed.setdefault(first, Occasions())
        self._consider(readers[bursts["reader"][longest]], bursts["wall"][longest], first)
        for reader, occasions in self.followed.items():
            rows = np.flatnonzero(bursts["reader"] == readers.index(reader))
            its_bursts = {name: bursts[name][rows] for name in ("pair", "event", "wall", "weight")}
            its_bursts["duration"] = np.exp(bursts["values"][rows, -1]) * 1e9
            occasions.add(reader.taken_at, reader.taken, its_bursts, self._host.tick_length)

    def _consider(self, reader: StreamReader, length: float, first: StreamReader) -> None:
        if reader.thread or reader in self.followed:
            return
        if len(self.followed) >= _MOST_RANKS:
            weakest = min(
                self.followed.keys() - {first}, key=lambda followed: self.followed[followed].long_time
            )
            if self.followed[weakest].long_time >= length:
                return
            del self.followed[weakest]
        self.followed[reader] = Occasions()
