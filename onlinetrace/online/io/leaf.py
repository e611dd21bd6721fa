"""A host's running sums for its files, and for each series of files whose names differ only in numbers."""

import re
from typing import TypedDict

import numpy as np

from onlinetrace.arrays import Array, join, mix, sum_by_key, table, text_key
from onlinetrace.online.host import Host
from onlinetrace.online.step import Step

_BYTES, _COUNTS = ("bytes_read", "bytes_written"), ("reads", "writes", "opens")  # the latter as in `Access`
FIGURES = ("time", *_BYTES, *_COUNTS)
_FIGURES = [("time", "f8"), *((name, "i8") for name in FIGURES[1:])]
_FILE = np.dtype([("key", "i8"), *_FIGURES])
# `path` is one of its files. `times` is how often the rank that wrote to it most often did.
_SERIES = np.dtype([("key", "i8"), *_FIGURES, ("path", "i8"), ("times", "i8"), ("several", "i8")])
_MOST_SENT = 256


class IoSums(TypedDict):
    totals: Array  # one row of _FILE
    files: Array  # _FILE, with the most time first
    series: Array  # _SERIES, likewise
    texts: dict[int, str]  # the paths, by key


class IoLeaf:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._series: dict[int, int] = {}  # by a path's key

    def sums(self) -> IoSums | None:
        host = self._host
        tables = [memory.io for memory in host.memories.values()]
        if not tables:
            return None
        host.now()
        parts = [labels.totals() for labels in tables]
        rows, keys = join(parts), np.concatenate([labels.keys for labels in tables]).astype(np.int64)
        used = rows["ticks"] + rows["bytes_read"] + rows["bytes_written"] > 0
        rows, keys, rank = rows[used], keys[used], np.repeat(list(host.ranks), list(map(len, parts)))[used]
        figures = {"time": rows["ticks"] * host.tick_length / 1e9} | {name: rows[name] for name in _BYTES}
        figures |= zip(_COUNTS, rows["accesses"].T, strict=True)
        texts = {key: text for labels in tables for key, text in labels.texts.items()}
        sums = IoSums(
            totals=table(_FILE, **{name: [column.sum()] for name, column in figures.items()}),
            files=table(_FILE, key=keys, **figures),
            series=self._by_series(keys, rank, rows, figures, texts),
            texts=texts,
        )
        return merge([sums])

    def _by_series(
        self, keys: Array, rank: Array, rows: Array, figures: dict[str, Array], texts: dict[int, str]
    ) -> Array:
        """A file that is opened again and again is written that often. Another is in each burst that writes."""
        distinct, index = np.unique(keys, return_inverse=True)
        for key in set(distinct.tolist()) - self._series.keys():
            self._series[key] = text_key(re.sub(r"[0-9*]+", "*", texts[key]))
        series = np.array([self._series[key] for key in distinct.tolist()], np.int64)[index]
        writer = np.unique(mix(series, rank)[: len(rank)], return_inverse=True)[1]
        opens, bursts = (np.bincount(writer, rows[name])[writer] for name in ("opens", "count"))
        return table(_SERIES, key=series, path=keys, times=np.where(opens > 1, opens, bursts), **figures)


def merge(values: list[IoSums]) -> IoSums:
    files = _largest(sum_by_key([value["files"] for value in values]))
    rows = np.concatenate([value["series"] for value in values])
    rows = rows[np.lexsort((rows["path"], -rows["times"], rows["key"]))]
    rows["several"] |= rows["path"] != rows["path"][np.searchsorted(rows["key"], rows["key"])]
    series = _largest(sum_by_key([rows], ("path", "times")))
    wanted = {*files["key"].tolist(), *series["path"].tolist()}
    return {
        "totals": sum_by_key([value["totals"] for value in values]),
        "files": files,
        "series": series,
        "texts": {key: value["texts"][key] for value in values for key in wanted & value["texts"].keys()},
    }


def _largest(rows: Array) -> Array:
    return np.asarray(rows[np.argsort(-rows["time"])[:_MOST_SENT]])


SUM: Step[None, IoSums] = Step("io.sum", lambda host, _: host.part(IoLeaf).sums(), merge)
