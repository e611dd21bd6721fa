"""Names for call sites: file and line, else the function, else module and offset."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from os.path import basename
from typing import NamedTuple

import numpy as np

from onlinetrace.files import mapped_path, open_regular
from onlinetrace.model.calls import call_info
from onlinetrace.model.records import LARGEST_WRAPPER, Site, StackFrame
from onlinetrace.model.site_names import CodeName, FrameName, SiteName
from onlinetrace.symbols.files_that_ran import AskRanks, FilesThatRan
from onlinetrace.symbols.machine_code import Flow
from onlinetrace.symbols.module import Frame, Module
from onlinetrace.symbols.python_code import PythonFile

# What calls `main` or a thread's first function is no part of a stack.
_RUNTIME = re.compile(r"lib(c|pthread|gomp|omp|iomp5|onlinetrace)[-.]")
_FORTRAN_FILE = re.compile(r".*\.f(or|tn|[0-9]{2})?", re.IGNORECASE)
_LARGEST_WITH_INLINES = 32 * LARGEST_WRAPPER  # bytes of a function that is searched for inlined wrappers


class _StackLevel(NamedTuple):
    """One function in a stack. `outer` are the frames that it is inlined into."""

    place: StackFrame
    frame: Frame
    outer: list[Frame]
    python: bool


class Namer:
    """Reads each module once, when it is first needed. Without a job to ask, it trusts the paths."""

    def __init__(self, ask_ranks: AskRanks | None = None) -> None:
        self._files = FilesThatRan(ask_ranks) if ask_ranks else None
        self._open = self._files.open if self._files else open_regular
        self.modules: dict[str, Module] = {}  # by the path that the ranks had
        self._python_files: dict[str, PythonFile] = {}
        self._flows: dict[tuple[str, int], Flow] = {}
        self._passing: dict[tuple[StackFrame, int], bool] = {}

    def name(self, sites: Iterable[Site]) -> dict[int, SiteName]:
        sites = list(sites)
        self.read(place.module for site in sites if not site.python for place in _of_the_program(site))
        return {site.id: self._describe(site) for site in sites}

    def read(self, paths: Iterable[str]) -> None:
        """Several modules at once, which takes only one question to the ranks."""
        new = [path for path in dict.fromkeys(paths) if path not in self.modules]
        if new and self._files:
            self._files.ask_about(new)
        self.modules |= {path: Module(path, open_file=self._open) for path in new}

    def module(self, path: str) -> Module:
        if (path := mapped_path(path)) not in self.modules:
            self.read([path])
        return self.modules[path]

    def _describe(self, site: Site) -> SiteName:
        """A site is named by the application's innermost frame that is no wrapper, or else by any such frame."""
        levels = list(self._levels(site))
        stack = list(map(_entry, levels))
        indices = range(len(levels))
        candidates = [index for index in indices if levels[index].place.own] or list(indices) or [0]
        index = next((at for at in candidates[:-1] if not self._passes_on(levels[at])), candidates[-1])
        chosen, caller = [*stack, FrameName(), FrameName()][index : index + 2]
        place = {name: getattr(chosen, name) for name in CodeName.__struct_fields__}
        return SiteName(**place, call=site.call, caller=caller.code, stack=stack)

    def _levels(self, site: Site) -> Iterator[_StackLevel]:
        for depth, place in enumerate(site.stack if site.python else _of_the_program(site)):
            if site.python:
                function = self._python_file(place.module).function(place.offset)
                yield _StackLevel(place, Frame(function, place.module, place.offset), [], True)
                continue
            frames = self.module(place.module).frames(place.offset)
            for index, frame in enumerate(frames):
                is_fortrans_main = frame.function == "main" and _FORTRAN_FILE.fullmatch(frame.file or "")
                if is_fortrans_main and (depth or index):
                    return  # the compiler wrote it, to call the program's MAIN__
                yield _StackLevel(place, frame, frames[index + 1 :], False)
                if frame.function in ("main", "MAIN__"):
                    return

    def _passes_on(self, level: _StackLevel) -> bool:
        key = level.place, len(level.outer)
        if key not in self._passing:
            path, offset, _ = level.place
            if level.python:
                self._passing[key] = self._python_file(path).passes_on(offset)
            else:
                is_another_tool = bool(call_info(level.frame.function or "").family)
                self._passing[key] = is_another_tool or self._is_wrapper(self.module(path), offset, level)
        return self._passing[key]

    def _is_wrapper(self, module: Module, address: int, level: _StackLevel) -> bool:
        start, end = (int(bound[0]) for bound in module.bounds(np.array([address])))
        if not 0 < end - start <= (_LARGEST_WITH_INLINES if level.outer else LARGEST_WRAPPER):
            return False
        if (module.path, start) not in self._flows:
            self._flows[module.path, start] = Flow(module, range(start, end))

        def is_its_own(at: int) -> bool:
            frame, *outer = module.frames(at)[-len(level.outer) - 1 :]
            return outer == level.outer and frame.function == level.frame.function

        return self._flows[module.path, start].only_calls(
            address, is_its_own if level.outer else lambda _: True
        )

    def _python_file(self, path: str) -> PythonFile:
        if path not in self._python_files:
            self._python_files[path] = PythonFile(path, self._open)
        return self._python_files[path]


def _of_the_program(site: Site) -> list[StackFrame]:
    callers = takewhile(lambda place: not _RUNTIME.match(basename(place.module)), site.stack[1:])
    return [*site.stack[:1], *callers]


def unnamed(module: str, address: int) -> str:
    return f"{basename(module)}+{address:#x}"


def code_of(frame: Frame, module: str, address: int) -> str:
    return (
        f"{basename(frame.file)}:{frame.line}"
        if frame.file and frame.line
        else frame.function or unnamed(module, address)
    )


def _entry(level: _StackLevel) -> FrameName:
    (module, offset, is_own), frame = level.place, level.frame
    return FrameName(
        code=code_of(frame, module, offset),
        file=frame.file,
        line=frame.line,
        function=frame.function,
        module=basename(module),
        offset=None if level.python else offset,
        own=is_own,
    )
