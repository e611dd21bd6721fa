"""A host's part in cutting a region: hold events, align them, profile them, encode them, and write on a grant."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from onlinetrace.analyses import merging, rank_sets
from onlinetrace.analyses.host import Host
from onlinetrace.analyses.regions.delays import worst_delays
from onlinetrace.analyses.stretch import Stretch
from onlinetrace.analyses.window_leaf import WindowLeaf
from onlinetrace.arrays import Array, sum_by_key, table
from onlinetrace.store import layout, parquet
from onlinetrace.structure import alignment
from onlinetrace.structure.messages import crossing_sketch

BY_TIME_ALONE = 2  # the ways to cut are by count, at the nearest boundary, and this
_EVENTS_PER_HOST = 200_000
_EVENTS_PER_THREAD = 4_000


@dataclass
class _Cut:
    """One way to cut a stretch at the marks. A row is -1 where the stretch does not reach."""

    rows: Array
    iterations: Array | None = None  # the row that begins each iteration


class RegionLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._token = -1
        self._held: dict[int, list[Stretch]] = {}  # by rank, the busiest thread first
        self._cuts: list[dict[Stretch, _Cut]] = []  # one for each way to cut
        self._encoded: tuple[int, dict[int, bytes], list[int]] | None = None

    def answer(self, step: str, params: dict[str, Any]) -> Any:
        """Steps are numbered, and a host that missed one stays out until the next region."""
        if step != "hold" and params["token"] != self._token + 1:
            return self.drop(params)
        self._token = params["token"]
        return getattr(self, step)(params)

    def hold(self, params: dict[str, Any]) -> dict[str, Any] | None:
        host = self._host
        host.now()
        tapes = host.tapes()
        per_host = _EVENTS_PER_HOST * (5 if params["thorough"] else 1)
        most = max(per_host // max(len(host.ranks), 1), _EVENTS_PER_THREAD, params["at_least"])
        self.drop(params)
        for tape in tapes:
            first = tape.written if params["unwritten"] else None
            stretch = Stretch(host, tape, params["start"], params["end"], most, first)
            self._held.setdefault(tape.rank, []).append(stretch)
            if params["unwritten"]:
                tape.written = stretch.first + len(stretch)
                tape.events.forget(tape.written - 1)
        for stretches in self._held.values():
            stretches.sort(key=len, reverse=True)
        stretches = [stretch for stretches in self._held.values() for stretch in stretches]
        filled = [stretch for stretch in stretches if len(stretch)]
        if not filled:
            return None
        new_labels = host.part(WindowLeaf).new_labels(tapes)
        for stretch in stretches:
            stretch.new_labels = new_labels[stretch.tape]
        return {
            "rate": sum(len(stretch) / max(int(stretch.end[-1]) - stretch.since, 1) for stretch in filled),
            "first": min(int(stretch.end[0]) for stretch in filled),
            "whole_from": max((stretch.since for stretch in stretches if not stretch.whole), default=None),
            "last": max(int(stretch.end[-1]) for stretch in filled),
        }

    def drop(self, _: dict[str, Any]) -> None:
        self._held, self._cuts, self._encoded = {}, [], None

    def mark(self, params: dict[str, Any]) -> alignment.Marks | None:
        if params["lead"] not in self._held:
            return None
        calls = self._held[params["lead"]][0].calls
        return alignment.mark(calls, params["period"], params["start"], params["end"], params["most"])

    def align(self, params: dict[str, Any]) -> dict[str, Any]:
        marks: alignment.Marks = params["marks"]
        gaps = params["every_segment"]
        self._cuts = [{}, {}, {}]
        following = differing = 0
        for main, *others in self._held.values():
            found = main.follow(marks)
            following += found is not None
            # Unless every rank has the lead's own anchor at the lead's count, the cut needs checking.
            differing += (
                found is None
                or not np.array_equal(*found)
                or main.sequence["edge"][found[0].max()] != marks["edge"]
            )
            for variant, cuts in enumerate(self._cuts):
                times = marks["times"]
                if found is None or variant == BY_TIME_ALONE:
                    cuts[main] = _by_time(main, times, gaps)
                else:
                    iterations = np.where(found[variant] >= 0, main.sequence["row"][found[variant]], -1)
                    cuts[main] = _Cut(iterations[:: marks["group"]], iterations)
                    times = np.where(cuts[main].rows >= 0, main.begin[cuts[main].rows], times)
                cuts |= {other: _by_time(other, np.maximum.accumulate(times), gaps) for other in others}
        lacking = [
            sum((cut.rows < 0 for cut in cuts.values()), np.zeros(len(marks["times"]))) for cuts in self._cuts
        ]
        return {
            "lacking": np.array(lacking),
            "ranks": len(self._held),
            "following": following,
            "differing": int(differing),
        }

    def crossing(self, params: dict[str, Any]) -> Array | int:
        """For each way to cut, a sketch of the messages between two marks."""
        sketches = [
            [crossing_sketch(stretch.ends(slice(*cut.rows[span]))) for stretch, cut in cuts.items()]
            for cuts, span in zip(self._cuts, params["spans"], strict=True)
        ]
        return np.sum(sketches, axis=1) if self._held else 0

    def profile(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """For each segment between two marks: its records, calls and time, and each cluster's and function's time."""
        low, high = params["span"]
        count = high - low
        spans = {stretch: cut.rows[low : high + 1] for stretch, cut in self._chosen(params).items()}
        if not spans:
            return None
        lengths = np.diff(list(spans.values()))
        segment = _owners(lengths)
        each = (stretch.parts(slice(rows[0], rows[-1])) for stretch, rows in spans.items())
        function, call, cluster, burst, is_work = map(np.concatenate, zip(*each, strict=True))
        dtype, parts = np.dtype([("key", "i8"), ("time", "f8", (count,))]), []
        for keys, times in ((function, call), (cluster, burst)):
            used = np.unique(keys)
            sums = np.bincount(np.searchsorted(used, keys) * count + segment, times, len(used) * count)
            parts.append(table(dtype, key=used, time=sums.reshape(-1, count))[used != 0])
        times = np.diff([np.append(stretch.since, stretch.end)[rows] for stretch, rows in spans.items()])
        return {
            "parts": sum_by_key(parts),
            "records": lengths.sum(axis=0, dtype=float),
            "calls": np.bincount(segment, is_work, count),
            "time": times.sum(axis=0, dtype=float),
            "hosts": 1,
        }

    def late(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """The pair of sites, and its rank, where bursts lost most time between two moments; likewise for calls."""
        held = [stretch for stretches in self._held.values() for stretch in stretches if len(stretch)]
        delays = [worst_delays(stretch, params["start"], params["end"]) for stretch in held]
        return dict(MERGES["late"](delays)) if delays else None

    def encode(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """Makes each chunk's file in memory."""
        chosen, self._encoded = self._chosen(params), None
        edges = params["edges"]
        filled = {stretch: cut for stretch, cut in chosen.items() if cut.rows[edges[-1]] > cut.rows[edges[0]]}
        if not filled:
            return None
        ranks = {stretch.tape.rank: self._host.ranks[stretch.tape.rank] for stretch in filled}
        calls = {site.id: site.call for rank in ranks.values() for site in rank.sites}
        known = {number: rank.memory.communicators() for number, rank in ranks.items()}
        parts = [_rows(stretch, cut, edges[0], edges[-1]) for stretch, cut in filled.items()]
        whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        whole["start"] -= params["zero"]
        whole["since"] -= params["zero"]
        lengths = np.diff([cut.rows[edges] for cut in filled.values()])
        chunk = _owners(lengths)
        files, chunks = {}, {}
        for index in np.flatnonzero(lengths.any(axis=0)).tolist():
            inside = np.flatnonzero(chunk == index)
            rows = {name: column[inside] for name, column in whole.items()}
            files[index] = parquet.encode(rows, calls, _communicators(rows, known))
            chunks[index] = {
                "bytes": len(files[index]),
                "files": 1,
                "records": len(rows["extra"]),
                "events": int(np.count_nonzero(~rows["extra"])),
                "start": int(rows["since"].min()),
                "end": int((rows["start"] + rows["duration"]).max()),
            }
        self._encoded = params["token"], files, sorted(ranks)
        return {"chunks": chunks, "ranks": rank_sets.pack(rank_sets.bits(ranks))}

    def write(self, params: dict[str, Any]) -> dict[str, Any] | None:
        """Writes the chunks that were granted, if this host's were counted in the grant.

        It makes no folder, so a host that wakes up after its region was given up can write nothing.
        """
        encoded, self._encoded = self._encoded, None
        if (
            not encoded
            or encoded[0] != params["encoding"]
            or not rank_sets.unpack(params["ranks"]) >> encoded[2][0] & 1
        ):
            return None
        _, files, ranks = encoded
        paths = {
            index: layout.chunk_file(Path(params["run"]), params["region"], params["first"] + index, ranks[0])
            for index in files
            if index < params["count"]
        }
        try:
            for index, path in paths.items():
                layout.replace_file(path, files[index])
        except OSError as error:
            for path in paths.values():
                with contextlib.suppress(OSError):
                    path.unlink()
            return {"chunks": {}, "ranks": None, "error": f"{self._host.name}: {error.strerror}"}
        chunks = {index: {"bytes": len(files[index]), "files": 1} for index in paths}
        return {"chunks": chunks, "ranks": rank_sets.pack(rank_sets.bits(ranks)), "error": None}

    def _chosen(self, params: dict[str, Any]) -> dict[Stretch, _Cut]:
        wanted = -1 if params["ranks"] is None else rank_sets.unpack(params["ranks"])
        return {
            stretch: cut
            for stretch, cut in self._cuts[params["variant"]].items()
            if wanted >> stretch.tape.rank & 1
        }


def _communicators(rows: dict[str, Array], known: dict[int, dict[int, tuple[int, int]]]) -> layout.Json:
    """Those that the rows use, with their members among the rows' ranks. `known` are each rank's."""
    used = np.unique(rows["comm"]).tolist()
    communicators: layout.Json = {}
    for rank in np.unique(rows["rank"]).tolist():
        for comm in filter(known[rank].__contains__, used):
            size, place = known[rank][comm]
            members = communicators.setdefault(str(comm), {"size": size, "ranks": [], "places": []})
            members["ranks"].append(rank)
            members["places"].append(place)
    return communicators


def _owners(lengths: Array) -> Array:
    """Each row's segment, where stretches lie end to end and `lengths[i, j]` rows of i are in segment j."""
    return np.repeat(np.tile(np.arange(lengths.shape[1]), len(lengths)), lengths.ravel())


def _by_time(stretch: Stretch, times: Array, may_start_late: bool) -> _Cut:
    rows = np.searchsorted(stretch.end, times, "right")
    return _Cut(
        np.where(may_start_late or stretch.whole or not len(stretch) or times >= stretch.since, rows, -1)
    )


def _rows(stretch: Stretch, cut: _Cut, low: int, high: int) -> dict[str, Array]:
    first, last = cut.rows[[low, high]]
    rows = {name: column[first:last] for name, column in stretch.columns.items()}
    if cut.iterations is None:
        return rows | {"iteration": np.full(last - first, -1)}
    group = (len(cut.iterations) - 1) // (len(cut.rows) - 1)
    lengths = np.diff(cut.iterations[low * group : high * group + 1])
    return rows | {"iteration": np.repeat(np.arange(low * group, high * group), lengths)}


MERGES: dict[str, merging.Rule] = {
    "hold": merging.fields(rate=sum, first=min, whole_from=max, last=max),
    "mark": merging.first,
    "align": merging.fields(lacking=sum, ranks=sum, following=sum, differing=sum),
    "crossing": sum,
    "profile": merging.fields(parts=merging.tables(), records=sum, calls=sum, time=sum, hosts=sum),
    "late": merging.fields(burst=max, call=max),
    "encode": merging.fields(
        chunks=merging.by_key(
            merging.fields(bytes=sum, files=sum, records=sum, events=sum, start=min, end=max)
        ),
        ranks=merging.ranks,
    ),
    "write": merging.fields(
        chunks=merging.by_key(merging.fields(bytes=sum, files=sum)), ranks=merging.ranks, error=merging.first
    ),
    "drop": merging.first,
}
