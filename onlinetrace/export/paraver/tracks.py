"""Marks, file accesses and samples, as events of each rank's first thread. OpenMP's others also get states."""

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.templates import Template, decimal, listed, pick, when
from onlinetrace.export.tracks import Track
from onlinetrace.model import extrae
from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS

FIRST_WORKER = 1 << 20
_STATE = 0  # in place of an event's type; its size is then its end
_TYPES = {
    SPANS: (extrae.PARALLEL_FUNCTION, "Executed OpenMP parallel function"),
    MARKS: (extrae.MARK, "Mark"),
    IO: (extrae.FILE_ACCESS, "File access"),
    SAMPLES: (extrae.SAMPLED_FUNCTION, "Sampled functions"),
}


def worker(track: Track) -> tuple[int, int] | None:
    """The rank and thread of a track that is a thread of its own. Those of OpenMP are numbered after MPI's."""
    return (track.rank, FIRST_WORKER + track.level) if track.kind == SPANS and track.level else None


def event_types(excerpt: Excerpt) -> dict[tuple[int, str], dict[int, str]]:
    """The names of the values of each type, by its number and label."""
    types: dict[tuple[int, str], dict[int, str]] = {}
    for track in excerpt.tracks.tracks:
        used = np.unique(track.rows["name"]).tolist()
        types.setdefault(_type(track), {0: "End"}).update(
            {1 + name: excerpt.tracks.names[name] for name in used}
        )
    return types


def _type(track: Track) -> tuple[int, str]:
    first, label = _TYPES[track.kind]
    return (
        (first + track.level, f"{label} at level {track.level + 1}")
        if track.kind == MARKS
        else (first, label)
    )


class TrackEvents:
    """`objects` are the threads as a record names them."""

    def __init__(self, excerpt: Excerpt, objects: dict[tuple[int, int], bytes]) -> None:
        self._objects, self._origin, self._next = listed(list(objects.values())), excerpt.origin, 0
        index = {thread: number for number, thread in enumerate(objects)}
        firsts = {rank: (rank, thread) for rank, thread, _ in reversed(excerpt.threads)}
        states = np.array(
            [
                extrae.SYNCHRONISING if name.startswith("wait") else extrae.RUNNING
                for name in excerpt.tracks.names
            ]
        )
        parts = [np.zeros((5, 0), np.int64)]
        for track in excerpt.tracks.tracks:
            rows, thread = track.rows, index[worker(track) or firsts[track.rank]]
            if worker(track):
                columns = np.broadcast_arrays(
                    rows["start"], thread, _STATE, states[rows["name"]], rows["end"]
                )
                parts.append(np.stack(columns)[:, rows["end"] > rows["start"]])
            parts.append(_events(track, thread))
        events = np.concatenate(parts, axis=1)
        self._events = events[:, np.argsort(events[0], kind="stable")]

    def before(self, time: int) -> tuple[Array, Template]:
        """The times and lines of those that have not been given yet."""
        first, self._next = self._next, int(np.searchsorted(self._events[0], time))
        times, thread, kind, value, size = self._events[:, first : self._next]
        is_state = kind == _STATE
        sizes = when((size > 0) & ~is_state, b":%d:" % extrae.FILE_BYTES, decimal(size))
        head = (
            pick(listed([b"2", b"1"]), is_state.astype(int)),
            pick(self._objects, thread),
            decimal(times - self._origin),
        )
        kind = np.where(is_state, size - self._origin, kind)
        return times, (*head, b":", decimal(kind), b":", decimal(value), sizes, b"\n")


def _events(track: Track, thread: int) -> Array:
    """Rows of times, threads, types, values and bytes. Paraver reads events of one moment in any order."""
    rows, kind = track.rows, _type(track)[0]
    lasting = (rows["end"] > rows["start"]) | (track.kind == SAMPLES)
    ending = (rows["end"] > rows["start"]) & (rows["end"] != np.append(rows["start"][1:], -1))
    begins = np.broadcast_arrays(rows["start"], thread, kind, 1 + rows["name"], rows["bytes"])
    ends = np.broadcast_arrays(rows["end"], thread, kind, 0, 0)
    return np.concatenate([np.stack(begins)[:, lasting], np.stack(ends)[:, ending]], axis=1)
