"""A rank's lanes, marks, file accesses and samples, in tracks whose ranges never overlap."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array, Columns, groups, rows_at, run_starts
from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS
from onlinetrace.model.spans import LANES_OF_DEVICE, ON_HOST, lane_keys, lane_name
from onlinetrace.notify import printable
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.streams import StreamFiles, joined

_TITLES = {MARKS: "marks", IO: "I/O", SAMPLES: "samples"}
_NAMED_BY = {
    SPANS: ("kind", "name"),
    MARKS: ("name",),
    IO: ("operation", "path"),
    SAMPLES: ("function", "module"),
}
DEEPEST = 16  # levels of marks


class Track(NamedTuple):
    """`rows` has `start`, `end`, `bytes`, and `name` as an index of the names. A sample has no length."""

    rank: int
    kind: str
    level: int
    rows: Columns

    @property
    def is_on_device(self) -> bool:
        return self.kind == SPANS and self.level >= LANES_OF_DEVICE

    @property
    def title(self) -> str:
        if self.kind == SPANS:
            return lane_name(self.level)
        return _TITLES[self.kind] + (f", level {self.level + 1}" if self.level else "")


class Tracks(NamedTuple):
    names: list[str]
    tracks: list[Track]


def tracks_of(folder: RunFolder, region: int, ranks: list[int], start: int, end: int) -> Tracks:
    """What overlaps that time, cut to it."""
    inside = Tracks([], [])
    for kind, (rows, names) in _read(folder, region, tuple(ranks)).items():
        rows = rows_at(rows, (rows["end"] >= start) & (rows["start"] <= end))
        used, index = np.unique(rows["name"], return_inverse=True)
        rows |= {name: rows[name].clip(start, end) for name in ("start", "end")} | {
            "name": index + len(inside.names)
        }
        inside.names.extend(names[number] for number in used.tolist())
        firsts = np.flatnonzero(run_starts(rows["rank"], rows["level"])).tolist()
        for first, last in zip(firsts, [*firsts[1:], None], strict=False):
            track_rows = rows_at(rows, slice(first, last))
            track_rows["end"] = np.minimum(track_rows["end"], np.append(track_rows["start"][1:], end))
            inside.tracks.append(
                Track(int(track_rows["rank"][0]), kind, int(track_rows["level"][0]), track_rows)
            )
    inside.tracks.sort(key=lambda track: track.rank)
    return inside


@lru_cache(maxsize=1)
def _read(folder: RunFolder, region: int, ranks: tuple[int, ...]) -> dict[str, tuple[Columns, list[str]]]:
    """By kind, the rows in order of rank, level and time, and their names."""
    by_kind = {}
    for kind, named_by in _NAMED_BY.items():
        if parts := list(StreamFiles(folder, kind).parts(region, list(ranks))):
            rows = joined(parts)
            name, examples = groups(*(rows[column] for column in named_by))
            words = zip(
                *([parts[-1].texts[i] for i in rows[column][examples]] for column in named_by), strict=True
            )
            names = [_name(kind, *row) for row in words]
            level = (
                _levels(rows)
                if kind == MARKS
                else lane_keys(rows.get("device", np.array(ON_HOST)), rows["lane"])
            )
            kept = {
                "name": name,
                "level": level,
                "bytes": np.maximum(rows.get("bytes", np.zeros_like(name)), 0),
            }
            kept |= {column: rows[column] for column in ("rank", "start", "end")}
            order = np.lexsort((rows["end"], rows["start"], level, rows["rank"]))
            by_kind[kind] = rows_at(kept, order[(level[order] < DEEPEST) | (kind != MARKS)]), names
    return by_kind


def _name(kind: str, *words: str) -> str:
    return printable(words[0] or f"[{words[1]}]" if kind == SAMPLES else " ".join(words))


def _levels(rows: Columns) -> Array:
    """A mark takes the level that was freed last, or else a new one. Among marks that nest, that is its depth."""
    count, mark = len(rows["start"]), np.arange(len(rows["start"]))
    times = np.append(rows["start"], np.maximum(rows["end"], rows["start"] + 1))
    steps = np.repeat([1, -1], count)
    # At one moment, ends come first. Inner marks end before outer ones, and begin after them.
    ties = np.append(mark, -mark), -np.roll(times, count)
    order = np.lexsort((*ties, steps, times, np.tile(rows["rank"], 2)))
    begins, open_after = steps[order] > 0, np.cumsum(steps[order])
    depth, stretch = open_after - begins, np.cumsum(begins & (open_after == 1))
    # At each depth of a stretch of marks, begins and ends alternate. A begin follows the end that freed its level.
    by_depth = np.lexsort((depth, stretch))
    follows = begins[by_depth] & ~run_starts(stretch[by_depth], depth[by_depth])
    events, first_holder = order[by_depth], mark.copy()
    first_holder[events[follows]] = np.roll(events, 1)[follows] - count
    for _ in range(count.bit_length()):
        first_holder = first_holder[first_holder]
    return np.asarray(depth[np.argsort(order)][first_holder])
