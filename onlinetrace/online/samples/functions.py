"""Gives sampled frames their functions and lines. A function that was inlined is a frame like any other."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from heapq import nlargest
from operator import itemgetter
from os.path import basename
from typing import NamedTuple

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.model.work import FunctionName
from onlinetrace.symbols.handicaps import handicap_of
from onlinetrace.symbols.module import Frame
from onlinetrace.symbols.names import Namer, unnamed

# Where the program is installed beside them, as in /usr, its place does not tell these from its own libraries.
_WELL_KNOWN = re.compile(
    r"(ld-|lib(m|mvec|stdc\+\+|c\+\+\w*|gcc_s|gfortran|quadmath|imf|svml|intlc|ifcore\w*|flang\w*|pg\w+"
    r"|\w*blas\w*|\w*lapack\w*|blis\w*|mkl_\w+|sci_\w+|armpl\w*|\w*fftw\w*|hdf5\w*|p?netcdf\w*|z|zstd|lzma|bz2"
    r"|\w*malloc\w*|tbb\w*|\w+san|uc[mpst]\w*|fabric|pmix|event_\w+|hwloc|ibverbs)[-.])"
)
_SYSTEM_HEADER = re.compile(
    r".*/include/(c\+\+|bits|[\w-]+-linux-gnu)/|.*/lib(64)?/(gcc|clang)/|/usr/include/"
)
_COMPREHENSION = re.compile(r"(.+?)(\.<locals>)?\.<(list|dict|set)comp>")
_INSTALLED = re.compile(r".*(?:-packages|/python3[\d.]*)/(.+?)(?:/__init__)?\.py")
_NAMELESS = (None, "operator()")
_MOST_ADDRESSES = 12  # of a library's function, whose lines are looked up


@dataclass
class KnownFunction:
    """Copies and overloads of one name in a module are one function. A Python function's path is its file."""

    name: str
    path: str
    is_own: bool = False  # it is the application's
    first_line: int | None = None  # only in Python
    handicap: str | None = None
    is_examined: bool = False  # for that
    extents: set[tuple[int, int]] = field(
        default_factory=set
    )  # from the module's start, unless it is inlined
    # The seconds at each of its own instructions, and at each line, where that is known without reading more.
    addresses: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    lines: dict[tuple[str, int], float] = field(default_factory=lambda: defaultdict(float))

    @property
    def is_python(self) -> bool:
        return self.first_line is not None


class Level(NamedTuple):
    function: int
    line: tuple[str, int] | None = None
    address: int | None = None


class Functions:
    def __init__(self, namer: Namer) -> None:
        self.listed: list[KnownFunction] = []
        self.namer = namer
        self._numbers: dict[tuple[str, str, bool], int] = {}
        self._levels: dict[tuple[int, int], tuple[Level, ...]] = {}

    def learn(self, frames: Array, texts: dict[int, str]) -> None:
        """Call this with FRAME records before asking for their levels."""
        for code in self._read_modules(frames, texts):
            text, its_frames = texts[code], frames[frames["code"] == code]
            offsets = [
                at for at in np.unique(its_frames["offset"]).tolist() if (code, at) not in self._levels
            ]
            name = self._in_python if "\0" in text else self._in_module
            levels = name(text, offsets, bool(its_frames["own"][0])) if offsets else []
            self._levels |= {(code, offset): found for offset, found in zip(offsets, levels, strict=True)}

    def levels(self, frames: Array) -> list[Level]:
        """Of a stack, whose frames are the innermost first. These are the outermost first."""
        return [level for code, offset, _ in frames[::-1].tolist() for level in self._levels[code, offset]]

    def forget(self, code: int) -> None:
        self._levels = {place: levels for place, levels in self._levels.items() if place[0] != code}

    def number(self, name: str, path: str = "", is_own: bool = False, first_line: int | None = None) -> int:
        key = name, path, is_own
        if key not in self._numbers:
            self._numbers[key] = len(self.listed)
            self.listed.append(KnownFunction(name, path, is_own, first_line))
        return self._numbers[key]

    def describe(self, number: int, reads_lines: bool) -> FunctionName:
        """With its busiest line. Without `reads_lines`, a library's function has one only if that is quick to find."""
        function = self.listed[number]
        named, lines = (
            FunctionName(name=function.name, module=basename(function.path) or None),
            function.lines,
        )
        if function.is_python:
            lines = lines or {(function.path, function.first_line or 0): 1}
        elif not lines and function.extents:
            module, lines = self.namer.module(function.path), defaultdict(float)
            for address, time in nlargest(_MOST_ADDRESSES, function.addresses.items(), key=itemgetter(1)):
                if (reads_lines or module.has_read_lines) and (line := _line(module.frames(address)[-1])):
                    lines[line] += time
        if lines:
            file, line_number = max(lines, key=lines.__getitem__)
            named.file, named.line = file or None, line_number or None
        return named

    def examine(self, number: int) -> None:
        function = self.listed[number]
        if function.path.startswith("/") and not (function.is_examined or function.is_python):
            module = self.namer.module(function.path)
            busiest = max(function.addresses, key=function.addresses.__getitem__, default=None)
            function.handicap, function.is_examined = handicap_of(module, function.name, busiest), True

    def _read_modules(self, frames: Array, texts: dict[int, str]) -> list[int]:
        codes: list[int] = np.unique(frames["code"]).tolist()
        self.namer.read(texts[code] for code in codes if texts[code].startswith("/"))
        return codes

    def _in_python(self, text: str, lines: list[int], is_own: bool) -> list[tuple[Level, ...]]:
        """A comprehension is part of its function, as it is from Python 3.12 on."""
        name, path, first_line = text.split("\0")
        while match := _COMPREHENSION.fullmatch(name):
            name = match[1]
        if name == "<module>" and not is_own and (installed := _INSTALLED.fullmatch(path)):
            name = f"<module {installed[1].replace('/', '.')}>"
        number = self.number(name, path, is_own, int(first_line or 0))
        return [(Level(number, (path, line) if line else None),) for line in lines]

    def _in_module(self, path: str, addresses: list[int], is_own: bool) -> list[tuple[Level, ...]]:
        """A library's debug information is not read: that is slow, and its inner workings are not the user's."""
        if not path.startswith("/"):
            return [(Level(self.number(path, path)),)] * len(addresses)
        module, is_own = self.namer.module(path), is_own and not _WELL_KNOWN.match(basename(path))
        starts, ends = (bounds.tolist() for bounds in module.bounds(np.array(addresses)))
        outer: dict[int, int] = {}
        for start, end in set(zip(starts, ends, strict=True)):
            name = (module.function(start) or unnamed(path, start)) if end else f"[{basename(path)}]"
            is_header = is_own and bool(end) and _is_in_header(module.frames(start)[-1])
            outer[start] = self.number(name, path, is_own and not is_header)
            self.listed[outer[start]].extents |= {(start - module.base, end - module.base)} if end else set()
        levels: list[tuple[Level, ...]] = []
        for address, start in zip(addresses, starts, strict=True):
            if address not in module.text and not module.function(address) and module.text:
                levels.append(())  # a stub that leads to another module is part of its caller
            else:
                frames = module.frames(address)[::-1] if is_own else [Frame()]
                levels.append(self._inlined(outer[start], frames, address))
        return levels

    def _inlined(self, outer: int, frames: list[Frame], address: int) -> tuple[Level, ...]:
        """`frames` are the outermost first. A lambda has no name, and counts as the function that it is written in."""
        path, by_file, levels = (
            self.listed[outer].path,
            {frames[0].file: outer},
            [Level(outer, _line(frames[0]), address)],
        )
        for frame in frames[1:]:
            if frame.function not in _NAMELESS or frame.file not in by_file:
                by_file[frame.file] = self.number(
                    frame.function or "[inlined]", path, not _is_in_header(frame)
                )
            levels.append(Level(by_file[frame.file], _line(frame), address))
        return tuple(levels)


def _line(frame: Frame) -> tuple[str, int] | None:
    return (frame.file, frame.line) if frame.file and frame.line else None


def _is_in_header(frame: Frame) -> bool:
    return bool(_SYSTEM_HEADER.match(frame.file or ""))
