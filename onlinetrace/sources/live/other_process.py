"""Reads the stacks of a process from outside, without stopping it. The recorder's own unwinder takes the steps.

The kernel tells where a blocked thread is, and none of its other registers. A thread that runs has its samples.
"""

import contextlib
import ctypes
import mmap
import os
import platform
from bisect import bisect_right
from typing import NamedTuple, Self

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.files import open_regular
from onlinetrace.model.sample_records import DEEPEST_SAMPLE
from onlinetrace.sources.live.library import recorder
from onlinetrace.sources.live.mapped_files import EVERY_KIND, Mapping, find_mapped, mappings_of
from onlinetrace.sources.live.tasks import Blocked
from onlinetrace.symbols import elf

# Places in `struct registers`, which has the address and then DWARF's registers.
_FRAME_POINTER, _STACK_POINTER = (1 + 6, 1 + 7) if platform.machine() == "x86_64" else (1 + 29, 1 + 31)
_Registers = ctypes.c_uint64 * 33
_WORD, _DIRECT_CALL = 8, 0xE8
_SEARCHED = 256 << 10  # bytes of a stack
_MOST_TRIALS = 64


class ReadFrame(NamedTuple):
    """`text` and `offset` are as in a sample. Only of Python's is it known whether it is the application's."""

    text: str
    offset: int
    is_own: bool = False


class _PythonFrame(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("caller", "first_line", "line", "is_own")),
        ("name", ctypes.c_char * 256),
        ("file", ctypes.c_char * 4096),
    )


class _CodeFile:
    """A program or library, mapped here for its table of frames."""

    def __init__(self, place: str) -> None:
        with open_regular(place) as file:
            segments = elf.Elf(file).segments
            self._bytes = np.frombuffer(
                mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8
            )
        self._loaded = [segment for segment in segments if segment.kind == elf.LOAD]
        (table,) = (segment for segment in segments if segment.kind == elf.UNWIND_TABLE)
        self.table, self.table_address = self._bytes.ctypes.data + table.offset, table.address

    def elf_address(self, offset: int) -> int:
        segment = next(
            (segment for segment in reversed(self._loaded) if segment.offset <= offset), self._loaded[0]
        )
        return int(offset - segment.offset + segment.address)


CodeFiles = dict[tuple[str, bytes], _CodeFile | None]  # processes share it, so that each file is opened once


class OtherProcess:
    """Use one at a time, in a `with`. `python` is the PYTHON record of the rank `relative`: itself, or its ancestor."""

    def __init__(self, pid: int, relative: int, python: Array, files: CodeFiles) -> None:
        self._pid, self._files, self._mappings = pid, files, mappings_of(pid, EVERY_KIND)
        self._starts = [mapping.start for mapping in self._mappings]
        self._python = python if pid == relative else self._moved(python, relative)
        self._memory, self._has_python = -1, False

    def __enter__(self) -> Self:
        with contextlib.suppress(OSError):
            self._memory = os.open(f"/proc/{self._pid}/mem", os.O_RDONLY)
        self._has_python = bool(
            recorder().onlinetrace_choose_process(self._memory, self._python.tobytes()) & 1
        )
        return self

    def __exit__(self, *_: object) -> None:
        if self._memory >= 0:
            os.close(self._memory)

    def stack(self, blocked: Blocked | None) -> tuple[list[ReadFrame], bool]:
        """The frames, innermost first, and whether they reach the thread's start.

        Without `blocked` they are those of the first thread, and only Python's.
        """
        native: list[ReadFrame] = []
        is_whole = False
        if blocked:
            registers = _Registers(blocked.address)
            registers[_STACK_POINTER] = start = blocked.stack_pointer
            native, is_whole = self._native(registers, is_innermost=True)
        else:
            whole = next((mapping for mapping in self._mappings if mapping.path == "[stack]"), None)
            start = max(whole.start, whole.end - _SEARCHED) if whole else 0
        if not (self._has_python and (python := self._python_frames(start))):
            return native, is_whole
        interpreter = self._mapping_at(int(self._python["interpreter"]))
        paths = [*(frame.text for frame in native), interpreter and interpreter.path]
        return native[: paths.index(paths[-1])] + python, True

    def _moved(self, python: Array, relative: int) -> Array:
        """A child that has started Python afresh has it at other addresses."""
        address, moved = int(python["interpreter"]), np.zeros_like(python)
        theirs = [mapping for mapping in mappings_of(relative) if mapping.start <= address < mapping.end]
        for mapping in self._mappings:
            if theirs and mapping[2:] == theirs[0][2:]:
                moved["minor"] = python["minor"]
                for name in "code_type", "string_type", "interpreter":
                    moved[name] = int(python[name]) + mapping.start - theirs[0].start
        return moved

    def _mapping_at(self, address: int) -> Mapping | None:
        index = bisect_right(self._starts, address) - 1
        return self._mappings[index] if index >= 0 and address < self._mappings[index].end else None

    def _code_at(self, address: int) -> tuple[str, _CodeFile, int] | None:
        """The file's path, the file, and the address as it has it."""
        if not ((mapping := self._mapping_at(address)) and mapping.path.startswith("/")):
            return None
        if (key := (mapping.path, mapping.inode)) not in self._files:
            self._files[key], found = None, find_mapped([self._pid], [mapping.path]).get(mapping.path)
            with contextlib.suppress(Exception):  # it may be any file, and a parser can raise anything
                self._files[key] = _CodeFile(found[1]) if found else None
        file = self._files[key]
        return (
            (mapping.path, file, file.elf_address(address - mapping.start + mapping.offset)) if file else None
        )

    def _native(
        self, registers: "ctypes.Array[ctypes.c_uint64]", is_innermost: bool
    ) -> tuple[list[ReadFrame], bool]:
        frames: list[ReadFrame] = []
        while registers[0] and len(frames) < DEEPEST_SAMPLE:
            address = registers[0] - (not is_innermost or bool(frames))
            if not (code := self._code_at(address)):
                return frames, False
            frames.append(ReadFrame(code[0], code[2]))
            has_stepped, into_function = _step_out(code[1], code[2], registers)
            if not has_stepped:
                callers = (
                    []
                    if registers[_FRAME_POINTER]
                    else self._by_guess(registers, code, address - into_function)
                )
                return frames + callers, bool(callers)
        return frames, not registers[0]

    def _by_guess(
        self, registers: "ctypes.Array[ctypes.c_uint64]", code: tuple[str, _CodeFile, int], function: int
    ) -> list[ReadFrame]:
        """The callers of a function that keeps its frame in the frame pointer, which no callee has saved.

        That points to just below a return address. Earlier calls have left others behind, so one that follows a call
        of this very function is tried first, and each must lead to the thread's start.
        """
        start = registers[_STACK_POINTER]
        words = self._words(start).tolist()
        slots = [slot for slot, word in enumerate(words) if slot and self._code_at(word)][:_MOST_TRIALS]
        for slot in sorted(slots, key=lambda slot: self._called_before(words[slot]) != function):
            trial = _Registers(*registers)
            trial[_FRAME_POINTER] = start + _WORD * (slot - 1)
            if _step_out(code[1], code[2], trial)[0]:
                callers, is_whole = self._native(trial, is_innermost=False)
                if is_whole:
                    return callers
        return []

    def _called_before(self, address: int) -> int | None:
        call = self._read(address - 5, 5)
        is_direct = len(call) == 5 and call[0] == _DIRECT_CALL
        return address + int.from_bytes(call[1:], "little", signed=True) if is_direct else None

    def _python_frames(self, stack_pointer: int) -> list[ReadFrame]:
        """The interpreter hands the thread's state from call to call, so the stack has it more often than any other."""
        innermost = recorder().onlinetrace_innermost_python_frame
        innermost.restype, innermost.argtypes = ctypes.c_uint64, [ctypes.c_uint64]
        words, counts = np.unique(self._words(stack_pointer), return_counts=True)
        for state in words[np.argsort(-counts, kind="stable")][: 4 * _MOST_TRIALS].tolist():
            if self._mapping_at(state) and (frames := _python_stack(innermost(state))):
                return frames
        return []

    def _words(self, start: int) -> Array:
        mapping = self._mapping_at(start)
        content = self._read(start, min(mapping.end - start, _SEARCHED)) if mapping else b""
        return np.frombuffer(content, np.uint64, len(content) // _WORD)

    def _read(self, address: int, count: int) -> bytes:
        try:
            return os.pread(self._memory, count, address)
        except OSError:
            return b""


def _step_out(file: _CodeFile, address: int, registers: "ctypes.Array[ctypes.c_uint64]") -> tuple[bool, int]:
    """Whether it could, and how far the address is into its function."""
    into_function, here = ctypes.c_uint64(), ctypes.c_uint64(file.table + address - file.table_address)
    result = recorder().onlinetrace_step_out(
        ctypes.c_void_p(file.table), here, registers, ctypes.byref(into_function)
    )
    return bool(result & 1), into_function.value


def _python_stack(address: int) -> list[ReadFrame]:
    """Empty unless the innermost is a frame."""
    frames, frame = list[ReadFrame](), _PythonFrame()
    for _ in range(4 * DEEPEST_SAMPLE):
        if not address:
            break
        recorder().onlinetrace_read_python_frame(ctypes.c_uint64(address), ctypes.byref(frame))
        if frame.name:
            text = os.fsdecode(b"%b\0%b\0%d" % (frame.name, frame.file, frame.first_line))
            frames.append(ReadFrame(text, frame.line, bool(frame.is_own)))
        elif not frames:
            break
        address = frame.caller
    return frames[:DEEPEST_SAMPLE]
