"""A rank's files, marks or parallel regions: their totals, and a `Stream` of their ranges."""

import mmap
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.arrays import Array, table, text_key
from onlinetrace.model import records
from onlinetrace.model.records import Access, Labelled
from onlinetrace.model.source import IO, MARKS, SPANS
from onlinetrace.model.spans import SPAN
from onlinetrace.sources.live.ring import Ring
from onlinetrace.sources.live.thread import entries

_TIMES = [("start", "i8"), ("end", "i8")]
# By table: the kind of its stream, that stream's records, and the name of label 0.
_TABLES: dict[Labelled, tuple[str, np.dtype[np.void], str]] = {
    Labelled.IO: (
        IO,
        np.dtype([*_TIMES, ("path", "u8"), ("operation", "u8"), ("bytes", "i8")]),
        "(other files)",
    ),
    Labelled.MARKS: (MARKS, np.dtype([*_TIMES, ("name", "u8")]), "(other marks)"),
    Labelled.TEAMS: (
        SPANS,
        np.dtype([*_TIMES, ("name", "u8"), ("kind", "u8"), ("lane", "i4")]),
        "(other regions)",
    ),
    Labelled.SPANS: (SPANS, SPAN, "(other kernels)"),
}
_OPERATIONS = {text_key(access.name.lower()): access.name.lower() for access in Access}
_KINDS = {text_key(kind): kind for kind in ("compute", "wait")}
_OPERATION_KEYS = np.array(list(_OPERATIONS), np.uint64)


class Labels:
    """A parallel region's text is its caller's address, its module and its own address, with zeros between."""

    lane = 0
    _record = records.RANGE

    def __init__(self, memory: mmap.mmap, header: NDArray[Any], labelled: Labelled) -> None:
        self._table = header["labels"][labelled, ...]
        ranges = self._table["ranges"]
        self.ranges = Ring(entries(memory, ranges, self._record), ranges["head"])
        self.kind, self._dtype, other = _TABLES[labelled]
        self.capacity = self.ranges.capacity
        self.texts = {text_key(other): other} | {Labelled.IO: _OPERATIONS, Labelled.TEAMS: _KINDS}.get(
            labelled, {}
        )
        self.keys = np.array([text_key(other)], np.uint64)  # of the labels that have been read

    @property
    def head(self) -> int:
        return self.ranges.head

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        first, ranges = self.ranges.read(since, until)
        self._learn()
        if self.kind == SPANS:
            return first, self._spans(ranges)
        label, *others = (self._dtype.names or ())[len(_TIMES) :]
        rows = table(
            self._dtype, start=ranges["start"], end=ranges["end"], **{label: self.keys[ranges["label"]]}
        )
        for name in others:
            rows[name] = _OPERATION_KEYS[ranges["access"]] if name == "operation" else ranges["bytes"]
        return first, rows

    view = read

    def totals(self) -> Array:
        """`records.LABEL`, in the order of `keys`."""
        self._learn()
        return np.array(self._table["entries"][: len(self.keys)])

    def _spans(self, ranges: Array) -> Array:
        """A thread works, and then waits for the others."""
        stopped, labels = (
            ranges["bytes"].clip(ranges["start"], ranges["end"]),
            {"name": self.keys[ranges["label"]], "lane": ranges["thread"]},
        )
        times = (ranges["start"], stopped), (stopped, ranges["end"])
        spans = np.concatenate(
            [
                table(self._dtype, start=a, end=b, kind=kind, **labels)
                for (a, b), kind in zip(times, _KINDS, strict=True)
            ]
        )
        return np.asarray(spans[np.argsort(spans["end"], kind="stable")])

    def _readable(self, text: str) -> str:
        return text

    def _learn(self) -> None:
        new = self._table["entries"][len(self.keys) : int(self._table["count"])]
        if len(new):
            text, keys = self._table["text"].tobytes(), []
            for name, file, line in new[["name", "file", "line"]].tolist():
                label, path = (os.fsdecode(text[at : text.find(0, at)]) for at in (name, file))
                whole = self._readable(f"{label}\0{path}\0{line}" if path else label)
                keys.append(text_key(whole))
                self.texts[keys[-1]] = whole
            self.keys = np.append(self.keys, np.array(keys, np.uint64))
