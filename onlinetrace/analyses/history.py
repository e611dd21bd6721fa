"""The run's snapshots for detail.json, thinned so that they stay few however long the job runs."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onlinetrace.analyses.load_leaf import LOAD_BINS, ranks_per_bin
from onlinetrace.analyses.roster import Roster, Sites
from onlinetrace.analyses.window_root import ClosedWindow
from onlinetrace.arrays import Array, sum_by_key
from onlinetrace.store.layout import Json

MOST_WINDOWS = 128
_MOST_LISTED = 64


@dataclass
class _Entry:
    start: float
    end: float
    compute: float
    parts: Array
    clusters: Array
    load: Array
    host_load: dict[str, float]
    scatter: Json
    iteration_time: float | None
    written: Json | None = None

    @cached_property
    def text(self) -> str:
        return json.dumps(self.written, allow_nan=False)


class History:
    def __init__(self, roster: Roster) -> None:
        self.ranks_per_bin = ranks_per_bin(roster.size, LOAD_BINS)
        self._roster = roster
        self._entries: list[_Entry] = []

    def add(self, window: ClosedWindow, iteration_time: float | None) -> None:
        snapshot, seconds = window.snapshot, self._roster.seconds
        hosts = {name: load for load, name in window.host_load}
        times = seconds(snapshot.start), seconds(snapshot.end), snapshot.compute
        self._entries.append(
            _Entry(
                *times, snapshot.parts, snapshot.clusters, window.load, hosts, window.scatter, iteration_time
            )
        )
        if len(self._entries) > MOST_WINDOWS:
            pairs = zip(self._entries, self._entries[1:-1], strict=False)
            index = int(np.argmin([second.end - first.start for first, second in pairs]))
            self._entries[index : index + 2] = [_joined(*self._entries[index : index + 2])]

    def windows(self, sites: Sites) -> tuple[list[Json], str]:
        """The windows, and their JSON text, of which only the new part has to be made."""
        written = []
        for entry in self._entries:
            entry.written = entry.written or self._write(entry, sites)
            written.append(entry.written)
        return written, f"[{','.join(entry.text for entry in self._entries)}]"

    def _write(self, entry: _Entry, sites: Sites) -> Json:
        calls = entry.parts[entry.parts["key"] < 0]
        load: list[float | None] = [None] * ranks_per_bin(self._roster.size, self.ranks_per_bin)
        for index, useful, busy in entry.load.tolist():
            load[index] = round(useful / busy, 4) if busy else None
        return {
            "start": entry.start,
            "end": entry.end,
            "compute": entry.compute / 1e9,
            "mpi": float(calls["time"].sum()) / 1e9,
            "iteration_time": entry.iteration_time,
            "clusters": cluster_totals(entry.clusters, _MOST_LISTED),
            "calls": {sites.function(key): time / 1e9 for key, time in calls.tolist() if time},
            "load": load,
            "host_load": {name: round(load, 4) for name, load in entry.host_load.items()},
            "scatter": entry.scatter,
        }


def cluster_totals(clusters: Array, most: int | None = None) -> list[Json]:
    largest = clusters[np.argsort(-clusters["time"])[:most]][["key", "count", "time"]].tolist()
    return [{"id": key, "count": round(count), "time": time / 1e9} for key, count, time in largest]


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
