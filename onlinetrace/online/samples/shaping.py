"""What a user sees of a stack: no start-up code and none of ours, an MPI call as one frame, and waiting as that."""

import re
from collections.abc import Callable
from enum import Enum, IntEnum, auto
from os.path import basename
from typing import NamedTuple

from onlinetrace.model.calls import call_info
from onlinetrace.model.work import WAITING_IN
from onlinetrace.online.samples.functions import Functions, KnownFunction, Level
from onlinetrace.online.samples.text import handles_text
from onlinetrace.sources.live.library import recorder_path

UNKNOWN_CALLERS = "[unknown callers]"


class Doing(IntEnum):
    WORK = 0
    FILES = 1  # in a call that the recorder times
    TEXT = 2  # turns numbers into text, or back


class Role(Enum):
    PLAIN = auto()
    HIDDEN = auto()
    SYSTEM = auto()  # the C library's, or the kernel's code for the clock
    FILES = auto()  # one of those that reads or writes
    PASSED_ON = auto()  # another of those that the recorder stands in for
    OURS = auto()
    MPI = auto()
    WRAPPER = auto()  # ours, of an MPI function
    THREAD_START = auto()  # the C++ library's code without a name
    OPENMP = auto()
    OPENBLAS = auto()  # where its threads wait for work, or for each other


_RECORDER = recorder_path().name
_OF_SYSTEM = Role.SYSTEM, Role.FILES, Role.PASSED_ON
_OURS = Role.OURS, Role.WRAPPER
_C_LIBRARY = re.compile(r"lib(c|pthread|dl|rt)[-.]|\[vdso\]")
_OPENMP = re.compile(r"lib(gomp|omp|iomp5|nvomp|craymp)[-.]")
_OPENBLAS_WAITS = ("blas_thread_server", "exec_blas_async_wait")
_FILES = re.compile(r"read|write|open|creat(64)?$|close|sync|truncate|fallocate|copy_file|splice|sendfile")
_PASSED_ON = re.compile(r"(pthread|thrd)_create|dlclose|dup[23]")
_MPI_FUNCTION = re.compile(r"[po]?mpi_(\w+?)(_f|_f08|_f08ts|_c)?_*", re.IGNORECASE)


class Shape(NamedTuple):
    """`owner` is the level whose own time this is. `blamed` is the application's innermost, or else the owner."""

    levels: list[Level]  # the outermost first, and never empty
    owner: Level
    blamed: Level
    doing: Doing


class Shaper:
    def __init__(self, functions: Functions) -> None:
        self._functions = functions
        self._roles: list[Role] = []
        self._handles_text: list[bool] = []

    def shape(self, levels: list[Level], is_in_mpi: bool, is_whole: bool) -> Shape:
        listed = self._functions.listed
        self._roles += map(_role, listed[len(self._roles) :])
        self._handles_text += map(handles_text, listed[len(self._handles_text) :])
        roles = [self._roles[level.function] for level in levels]
        end, last, is_io = self._call_at(levels, roles) if is_in_mpi else self._work_at(roles)
        is_text = not last and any(self._handles_text[level.function] for level in levels[:end])
        doing = Doing.FILES if is_io else Doing.TEXT if is_text else Doing.WORK
        shown = [] if is_whole or not levels else [self._named(UNKNOWN_CALLERS)]
        for index in range(self._start(levels, roles) if is_whole else 0, end):
            if roles[index] in (Role.HIDDEN, Role.OPENMP, *_OURS):
                continue
            # Such as recursion, and the body of a parallel region, which has its function's name.
            if shown and shown[-1].function == levels[index].function:
                shown.pop()
            shown.append(levels[index])
        if last or not shown:
            shown.append(self._named(last or ("[start-up]" if levels else "[kernel]")))
            return Shape(shown, shown[-1], shown[-1], doing)
        owner = shown[-1]
        if any(listed[level.function].is_python for level in shown):
            owner = self._innermost(shown, lambda function: function.is_python or function.is_own) or owner
        return Shape(shown, owner, self._innermost(shown, lambda function: function.is_own) or owner, doing)

    def _innermost(self, levels: list[Level], suits: Callable[[KnownFunction], bool]) -> Level | None:
        return next(
            (level for level in reversed(levels) if suits(self._functions.listed[level.function])), None
        )

    def _named(self, name: str) -> Level:
        return Level(self._functions.number(name))

    def _start(self, levels: list[Level], roles: list[Role]) -> int:
        """The frames before it only call `main`, or a thread's first function. A program's entry may have no name."""
        if levels and self._functions.listed[levels[0].function].is_python:
            return 0
        past_entry = int(len(roles) > 2 and roles[1] in _OF_SYSTEM)
        start = next(
            (
                at
                for at in range(past_entry, len(roles))
                if roles[at] not in (*_OF_SYSTEM, *_OURS, Role.THREAD_START)
            ),
            None,
        )
        return max(len(roles) - 1, 0) if start is None else start

    def _call_at(self, levels: list[Level], roles: list[Role]) -> tuple[int, str, bool]:
        """Like `_work_at`. A layer over MPI may have functions of the same names, so the outermost is taken."""
        for end, role in enumerate(roles):
            if role in (Role.MPI, Role.WRAPPER):
                return end, _mpi_name(self._functions.listed[levels[end].function].name) or "", False
        return len(roles), "[communication]", False

    def _work_at(self, roles: list[Role]) -> tuple[int, str | None, bool]:
        """Where the frames that are shown end, what stands for the rest, and whether the stack is in a file's I/O."""
        caller = len(roles) - 1
        while caller >= 0 and roles[caller] in _OF_SYSTEM:
            caller -= 1
        role, callees = roles[caller] if caller >= 0 else None, roles[caller + 1 :]
        if role is Role.OPENMP:
            return caller, f"[{WAITING_IN} OpenMP]", False
        if role is Role.OPENBLAS:
            return caller, f"[{WAITING_IN} OpenBLAS]", False
        if role in _OURS and callees[:1] not in ([Role.FILES], [Role.PASSED_ON]):
            return caller, "[onlinetrace]", False
        return len(roles), None, role is Role.OURS and callees[0] is Role.FILES


def is_c_library(path: str) -> bool:
    return bool(_C_LIBRARY.match(basename(path)))


def _mpi_name(symbol: str) -> str | None:
    """Of a call that is recorded, in any of its spellings."""
    match = _MPI_FUNCTION.fullmatch(symbol)
    name = f"MPI_{match[1].capitalize()}" if match else ""
    return name if call_info(name).family else None


def _role(function: KnownFunction) -> Role:
    module, name = basename(function.path), function.name
    if function.is_python:
        return Role.HIDDEN if function.path.startswith("<frozen importlib") else Role.PLAIN
    if _mpi_name(name):
        return Role.WRAPPER if module == _RECORDER else Role.MPI
    if module == _RECORDER:
        return Role.OURS
    if is_c_library(module):
        return (
            Role.PASSED_ON
            if _PASSED_ON.search(name)
            else Role.FILES
            if _FILES.search(name.replace("thread", ""))
            else Role.SYSTEM
        )
    if name.startswith("libstdc++"):
        return Role.THREAD_START
    if _OPENMP.match(module):
        return Role.OPENMP
    return Role.OPENBLAS if name in _OPENBLAS_WAITS else Role.PLAIN
