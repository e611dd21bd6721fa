"""Gives sampled addresses their functions, and each function its busiest line."""

from collections import Counter
from dataclasses import dataclass, field
from os.path import basename

import numpy as np

from onlinetrace.arrays import Array, groups
from onlinetrace.model.work import FunctionName
from onlinetrace.symbols.names import Namer, unnamed

NONE = -1  # in place of a function's number
_MOST_NOTED = 1000  # addresses of a module, each time
_MOST_ADDRESSES = 12  # of a function, whose lines are looked up


@dataclass
class KnownFunction:
    """Copies and overloads of one name in a module are one function. Offsets are from the module's start."""

    name: str
    path: str
    line: int | None = None  # the first of a Python function, whose path is its file
    extents: set[tuple[int, int]] = field(default_factory=set)
    times: Counter[int] = field(default_factory=Counter)  # by offset, or by line in Python


class Functions:
    def __init__(self, namer: Namer) -> None:
        self.listed: list[KnownFunction] = []
        self._namer = namer
        self._numbers: dict[tuple[str, str, int | None], int] = {}
        self._by_start: dict[tuple[str, int], int] = {}

    def native(self, rows: Array, texts: dict[int, str]) -> Array:
        """The number of the function at each row's address."""
        numbers = np.zeros(len(rows), np.int64)
        paths = {key: texts.get(key, "[unknown]") for key in np.unique(rows["module"]).tolist()}
        self._namer.read(path for path in paths.values() if path.startswith("/"))
        for key, path in paths.items():
            inside = np.flatnonzero(rows["module"] == key)
            offsets, index = np.unique(rows["offset"][inside], return_inverse=True)
            numbers[inside] = self._in_module(path, offsets, np.bincount(index, rows["time"][inside]))[index]
        return numbers

    def python(self, rows: Array, texts: dict[int, str]) -> Array:
        """The number of each row's Python function, or NONE."""
        keys, index = np.unique(rows["python"], return_inverse=True)
        numbers = []
        for key in keys.tolist():
            name, path, line, *_ = [*texts.get(key, "").split("\0"), "", "0"]
            numbers.append(self._number(name, path, int(line or 0)) if name else NONE)
        by_row = np.array(numbers, np.int64)[index]
        group, examples = groups(by_row, rows["line"])
        places = by_row[examples].tolist(), rows["line"][examples].tolist()
        for number, line, time in zip(*places, np.bincount(group, rows["time"]).tolist(), strict=True):
            if number != NONE and line:
                self.listed[number].times[line] += time
        return np.asarray(by_row)

    def describe(self, number: int, reads_lines: bool) -> FunctionName:
        """Without `reads_lines`, it has a line only if that is quick to find."""
        function = self.listed[number]
        named = FunctionName(name=function.name, module=basename(function.path) or None)
        if function.line is not None:
            line = max(function.times, key=function.times.__getitem__, default=function.line)
            named.file, named.line = function.path or None, line or None
        elif function.extents and (reads_lines or self._namer.module(function.path).has_read_lines):
            module, lines = self._namer.module(function.path), Counter[tuple[str | None, int | None]]()
            for offset, time in function.times.most_common(_MOST_ADDRESSES):
                lines[module.frames(module.base + offset)[-1][1:]] += time
            named.file, named.line = lines.most_common(1)[0][0]
        return named

    def _in_module(self, path: str, offsets: Array, times: Array) -> Array:
        if not path.startswith("/"):
            return np.full(len(offsets), self._number(path, path, None))
        module = self._namer.module(path)
        starts, ends = module.bounds(module.base + offsets)
        group, examples = groups(starts)
        numbers = []
        for start, end in zip(starts[examples].tolist(), ends[examples].tolist(), strict=True):
            if (path, start) not in self._by_start:
                name = (module.function(start) or unnamed(path, start)) if end else f"[{basename(path)}]"
                number = self._by_start[path, start] = self._number(name, path, None)
                self.listed[number].extents |= {(start - module.base, end - module.base)} if end else set()
            numbers.append(self._by_start[path, start])
        by_offset = np.array(numbers)[group]
        busiest = np.argsort(-times)[:_MOST_NOTED]
        for number, offset, time in zip(
            *(column[busiest].tolist() for column in (by_offset, offsets, times)), strict=True
        ):
            self.listed[number].times[offset] += time
        for number, offset in zip(numbers, offsets[examples].tolist(), strict=True):
            self.listed[number].times[offset] += 0
        return np.asarray(by_offset)

    def _number(self, name: str, path: str, line: int | None) -> int:
        if (name, path, line) not in self._numbers:
            self._numbers[name, path, line] = len(self.listed)
            self.listed.append(KnownFunction(name, path, line))
        return self._numbers[name, path, line]
