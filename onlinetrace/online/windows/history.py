"""The run's snapshots for detail.json, thinned so that they stay few however long the job runs."""

from dataclasses import dataclass

import numpy as np

from onlinetrace.arrays import Array, sum_by_key
from onlinetrace.model.detail import Scatter, WindowSums
from onlinetrace.online.orders import Sign
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.windows.fields import cluster_sums
from onlinetrace.online.windows.rank_times import LOAD_BINS, ranks_per_bin
from onlinetrace.structure.snapshot import Snapshot

MOST_WINDOWS = 128
_MOST_LISTED = 64


@dataclass
class ClosedWindow:
    snapshot: Snapshot
    load: Array
    host_load: dict[str, float]
    scatter: Scatter
    longest: list[list[int]]  # the start, end and edge of the few longest bursts
    signs: list[Sign]  # of a change, for which a host asked to end it early
    whole: bool  # the same ranks are in all of it, and were in the one before


@dataclass
class _Entry:
    start: float
    end: float
    compute: float
    parts: Array
    clusters: Array
    load: Array
    host_load: dict[str, float]
    scatter: Scatter
    iteration_time: float | None
    written: WindowSums | None = None


class History:
    def __init__(self, rank_table: RankTable) -> None:
        self.ranks_per_bin = ranks_per_bin(rank_table.size, LOAD_BINS)
        self._rank_table = rank_table
        self._entries: list[_Entry] = []

    def set_iteration_time(self, seconds: float | None) -> None:
        """Of the latest window."""
        self._entries[-1].iteration_time = seconds

    def add(self, window: ClosedWindow) -> None:
        snapshot, seconds = window.snapshot, self._rank_table.seconds
        times = seconds(snapshot.start), seconds(snapshot.end), snapshot.compute
        self._entries.append(
            _Entry(
                *times, snapshot.parts, snapshot.clusters, window.load, window.host_load, window.scatter, None
            )
        )
        if len(self._entries) > MOST_WINDOWS:
            pairs = zip(self._entries, self._entries[1:-1], strict=False)
            index = int(np.argmin([second.end - first.start for first, second in pairs]))
            self._entries[index : index + 2] = [_joined(*self._entries[index : index + 2])]

    def windows(self, functions: dict[int, str]) -> list[WindowSums]:
        for entry in self._entries:
            entry.written = entry.written or self._write(entry, functions)
        return [entry.written for entry in self._entries if entry.written]

    def _write(self, entry: _Entry, functions: dict[int, str]) -> WindowSums:
        calls = entry.parts[entry.parts["key"] < 0]
        load: list[float | None] = [None] * ranks_per_bin(self._rank_table.size, self.ranks_per_bin)
        for index, useful, busy in entry.load.tolist():
            load[index] = round(useful / busy, 4) if busy else None
        return WindowSums(
            start=entry.start,
            end=entry.end,
            compute=entry.compute / 1e9,
            mpi=float(calls["time"].sum()) / 1e9,
            iteration_time=entry.iteration_time,
            clusters=cluster_sums(entry.clusters, _MOST_LISTED),
            calls={functions[key]: time / 1e9 for key, time in calls.tolist() if time},
            load=load,
            host_load={name: round(load, 4) for name, load in entry.host_load.items()},
            scatter=entry.scatter,
        )


def _joined(first: _Entry, second: _Entry) -> _Entry:
    weight = (first.end - first.start) / (second.end - first.start)
    hosts = {
        name: weight * first.host_load.get(name, load) + (1 - weight) * load
        for name, load in second.host_load.items()
    }
    paces = first.iteration_time, second.iteration_time
    return _Entry(
        first.start,
        second.end,
        first.compute + second.compute,
        sum_by_key([first.parts, second.parts]),
        sum_by_key([first.clusters, second.clusters], ["edge"]),
        sum_by_key([first.load, second.load]),
        hosts,
        second.scatter,
        1 / (weight / paces[0] + (1 - weight) / paces[1]) if paces[0] and paces[1] else paces[0] or paces[1],
    )
