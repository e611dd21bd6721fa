"""A rank's kernels, copies and collectives outside MPI, and its calls for them."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlinetrace.arrays import Array, table, text_key
from onlinetrace.model import records
from onlinetrace.model.records import Kind, Labelled
from onlinetrace.model.source import ARRIVED
from onlinetrace.model.spans import NAME_TOTAL, SPAN, UNKNOWN
from onlinetrace.sources.live.labels import Labels

_KINDS = {text_key(kind.name.lower()): kind.name.lower() for kind in Kind}
_KIND_KEYS = np.array(list(_KINDS), np.uint64)
_RECORD = np.dtype([*SPAN.descr, (ARRIVED, "i8")])
_UNCHANGED = ("start", "end", ARRIVED, "bytes", "lane", "device", "awaited", "group", "members", "ordinal")


class LaneSpans(Labels):
    _record = records.LANE_SPAN

    def __init__(self, memory: mmap.mmap, header: NDArray[Any]) -> None:
        super().__init__(memory, header, Labelled.SPANS)
        self.texts |= _KINDS
        self.identities: Array = header["devices"]

    def read(self, since: int, until: int | None = None) -> tuple[int, Array]:
        first, rows = self.ranges.read(since, until)
        self._learn()
        return first, table(
            _RECORD,
            **{name: rows[name] for name in _UNCHANGED},
            name=self.keys[rows["label"]],
            kind=_KIND_KEYS[rows["kind"]],
            launched=np.where(rows["launched"], rows["start"] - rows["launched"], UNKNOWN),
            # A call that blocks may itself launch what it waits for.
            recorded=(rows["start"] - rows["end"]) * (rows["kind"] == Kind.WAIT),
        )

    view = read

    @property
    def is_used(self) -> bool:
        return int(self._table["count"]) > 1

    def by_name(self) -> Array:
        """`NAME_TOTAL`, overwritten spans included."""
        labels = self.totals()
        return table(
            NAME_TOTAL,
            key=self.keys,
            kind=_KIND_KEYS[labels["line"] // 2],
            on_device=1 - labels["line"] % 2,
            count=labels["count"],
            timed=labels["opens"],
            time=labels["ticks"],
            bytes=labels["bytes_written"],
            unsized=labels["bytes_read"],
        )

    def _readable(self, text: str) -> str:
        if not text.startswith("_Z"):
            return text
        from onlinetrace.symbols.demangle import demangle  # only CUDA's names need it

        return demangle(text)
