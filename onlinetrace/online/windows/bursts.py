"""A host's bursts as columns, and the cluster that each one is in."""

from collections import deque
from functools import cache

import numpy as np

from onlinetrace.arrays import Array, Columns, join, mix, table
from onlinetrace.model.records import MAX_COUNTERS, UNKNOWN_COUNTER
from onlinetrace.online.host import Host, site_pairs
from onlinetrace.online.stream_reader import StreamReader
from onlinetrace.structure import sampling
from onlinetrace.structure.classify import classify
from onlinetrace.structure.recurring import pair_keys

_WINDOWS_REMEMBERED = 128


class Bursts:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.metrics = ["duration"]
        self.counters: list[str] = []
        self._boxes: deque[tuple[int, Array]] = deque(maxlen=_WINDOWS_REMEMBERED)  # with each window's end

    def measure_by(self, metrics: list[str], counters: list[str]) -> None:
        if metrics != self.metrics:
            self._boxes.clear()
        self.metrics, self.counters = metrics, counters

    def learn(self, window_end: int, boxes: Array, metrics: list[str]) -> None:
        if metrics == self.metrics:
            self._boxes.append((window_end, boxes))

    def labels(self, readers: list[StreamReader], parts: list[Array]) -> list[Array]:
        """What is known of these threads' bursts. A label's `counters` are in its own rank's order."""
        bursts = self.columns(readers, parts)
        off_cpu = np.clip((bursts["wall"] - bursts["cpu"]) / 1000, 0, 2**31 - 1)
        columns = {name: bursts[name] for name in ("event", "slept", "wall")}
        columns |= {"cluster": self.clusters(bursts), "off_cpu": np.where(bursts["cpu"] < 0, -1, off_cpu)}
        labels = []
        for reader, rows in zip(readers, rows_of_each(readers, bursts), strict=True):
            counters = len(self._host.ranks[reader.rank].source.counters)
            its_columns = {name: column[rows] for name, column in columns.items()}
            labels.append(
                table(_label_type(counters), **its_columns, counters=bursts["own_counters"][rows, :counters])
            )
        return labels

    def columns(self, readers: list[StreamReader], parts: list[Array]) -> Columns:
        host, rows = self._host, join(parts)
        for number in {reader.rank for reader in readers}:
            host.ranks[number].learn_sites()
        previous, site = site_pairs([host.ranks[reader.rank] for reader in readers], parts)
        reader = np.repeat(np.arange(len(readers)), [len(part) for part in parts])
        bursts = {
            "reader": reader,
            "rank": np.array([reader.rank for reader in readers])[reader],
            "edge": mix(previous, site),
            "pair": pair_keys(rows),
            "end": host.to_job(rows["end"]),
            "wall": (rows["end"] - rows["start"]) * host.tick_length,
            "slept": rows["slept"] > 0,
            "cpu": rows["cpu"],
            "io": rows["io"] * host.tick_length,
            "event": rows["event"],
            "own_counters": rows["counters"],
        }
        bursts["counters"] = self._by_name(readers, reader, rows["counters"])
        return bursts | {"values": sampling.metric_values(bursts, self.metrics, self.counters)}

    def _by_name(self, readers: list[StreamReader], reader: Array, counts: Array) -> Array:
        """Each rank lists only the counters that it could open. This gives all the same columns."""
        names = [self._host.ranks[thread.rank].source.counters for thread in readers]
        named = np.full((len(counts), MAX_COUNTERS), UNKNOWN_COUNTER)
        for order in set(names):
            rows = np.array([listed == order for listed in names])[reader]
            for column, name in enumerate(self.counters):
                if name in order:
                    named[rows, column] = counts[rows, order.index(name)]
        return named

    def clusters(self, bursts: Columns) -> Array:
        """By the boxes of each one's window, or of the last."""
        clusters = np.zeros(len(bursts["edge"]), np.int16)
        if self._boxes:
            window = np.searchsorted([end for end, _ in self._boxes][:-1], bursts["end"])
            for number in np.flatnonzero(np.bincount(window)).tolist():
                rows = window == number
                clusters[rows] = classify(
                    self._boxes[number][1], bursts["edge"][rows], bursts["values"][rows]
                )
        return clusters


def rows_of_each(readers: list[StreamReader], bursts: Columns) -> list[slice]:
    cuts = np.searchsorted(bursts["reader"], np.arange(len(readers) + 1)).tolist()
    return list(map(slice, cuts, cuts[1:]))


@cache
def _label_type(counters: int) -> np.dtype[np.void]:
    fields = [("event", "i8"), ("cluster", "i2"), ("slept", "?"), ("wall", "f4"), ("off_cpu", "i4")]
    return np.dtype([*fields, ("counters", "i8", (counters,))])
