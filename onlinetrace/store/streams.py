"""Reads a region's samples, marks, file accesses and spans."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array, Columns
from onlinetrace.model.source import IO, MARKS, SAMPLES, SPANS
from onlinetrace.model.spans import SPAN, UNKNOWN
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.trace import chunks_of, filled, listed_files, reading

# The columns of each kind beyond `rank` and `lane`: those with numbers, and those with text.
COLUMNS = {
    SAMPLES: (("start", "end", "offset"), ("function", "module", "file", "native")),
    MARKS: (("start", "end"), ("name",)),
    SPANS: (("start", "end", "device", "bytes"), ("kind", "name")),
    IO: (("start", "end", "bytes"), ("path", "operation")),
}
_STORED_TEXTS = {
    SAMPLES: ["module", "python"],
    MARKS: ["name"],
    SPANS: ["kind", "name"],
    IO: ["path", "operation"],
}


class Records(NamedTuple):
    """A column of text has indices of `texts`, where 0 stands for none."""

    rows: Columns
    texts: list[str]


def joined(parts: list[Records]) -> Columns:
    """The columns that all have: a file with only threads' spans lacks those of devices."""
    names = [name for name in parts[0].rows if all(name in part.rows for part in parts)]
    return {name: np.concatenate([part.rows[name] for part in parts]) for name in names}


class StreamFiles:
    def __init__(self, folder: RunFolder, kind: str) -> None:
        self._folder, self._kind = folder, kind
        self._texts = {"": 0}
        openmp, samples = folder.report.openmp, kind == SAMPLES and folder.detail.samples
        self._codes = (
            {(region.module, region.offset): region.code for region in openmp.regions} if openmp else {}
        )
        # By module: where each function's code starts and ends, and the indices of its name and its file.
        self._extents = defaultdict[str | None, list[tuple[int, int, int, int]]](list)
        for function in samples.functions if samples else ():
            names = self._index(function.name), self._index(function.file or "")
            self._extents[function.module] += [(start, end, *names) for start, end in function.extents]

    def nothing(self) -> Records:
        numbers, texts = COLUMNS[self._kind]
        rows = {name: np.zeros(0, np.int32) for name in ("rank", "lane", *texts)}
        return Records(rows | {name: np.zeros(0, np.int64) for name in numbers}, list(self._texts))

    def parts(self, region: int, ranks: list[int] | None) -> Iterator[Records]:
        chunks = chunks_of(self._folder, region)
        paths = (path for chunk in chunks for path in listed_files(self._folder, region, chunk, self._kind))
        return self.read(paths, ranks)

    def read(self, paths: Iterable[Path], ranks: list[int] | None) -> Iterator[Records]:
        """File by file. A text keeps its index from one to the next."""
        for path in paths:
            with reading(path, _STORED_TEXTS[self._kind]) as file:
                batches = list(file.iter_batches(use_threads=False))
                parts = [
                    {name: self._column(batch[name]) for name in batch.schema.names} for batch in batches
                ]
            for rows in parts:
                if self._kind == SPANS:  # a file with only threads' spans lacks these two columns
                    rows = {
                        name: np.full(len(rows["rank"]), UNKNOWN, SPAN[name]) for name in ("device", "bytes")
                    } | rows
                keep = slice(None) if ranks is None else np.isin(rows["rank"], ranks)
                rows = {name: column[keep] for name, column in rows.items()}
                yield Records(self._named(rows) if self._kind == SAMPLES else rows, list(self._texts))

    def _index(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _readable(self, text: str) -> str:
        """A span is stored with the module and address of its parallel region."""
        if self._kind != SPANS or not re.fullmatch(r"[0-9]+\0[^\0]*\0[0-9]+", text):
            return text
        _, path, offset = text.split("\0")
        module = PurePath(path).name
        return self._codes.get((module, int(offset))) or f"{module}+{int(offset):#x}"

    def _column(self, column: pa.Array) -> Array:
        if not hasattr(column, "dictionary"):
            return filled(column, 0)
        indices = np.array(
            [self._index(self._readable(text)) for text in column.dictionary.to_pylist()], np.int32
        )
        return np.asarray(indices[filled(column.indices, 0)])

    def _named(self, rows: Columns) -> Columns:
        """A sample has a function if detail.json lists one at its address."""
        texts, stored = list(self._texts), {name: rows.pop(name) for name in ("module", "python")}
        rows |= {name: np.zeros(len(rows["rank"]), np.int32) for name in COLUMNS[SAMPLES][1]}
        for path in np.unique(stored["module"]).tolist():
            at, module = np.flatnonzero(stored["module"] == path), PurePath(texts[path]).name
            extents = np.array([(0, 0, 0, 0), *sorted(self._extents[module])])
            _, end, function, file = extents[
                np.searchsorted(extents[:, 0], rows["offset"][at], "right") - 1
            ].T
            is_inside = rows["offset"][at] < end
            rows["function"][at], rows["file"][at] = function * is_inside, file * is_inside
            rows["module"][at] = self._index(module)
        for key in filter(None, np.unique(stored["python"]).tolist()):
            at, (name, _, rest) = np.flatnonzero(stored["python"] == key), texts[key].partition("\0")
            rows["native"][at] = rows["function"][at]
            rows["function"][at], rows["file"][at] = self._index(name), self._index(rest.partition("\0")[0])
        return rows
