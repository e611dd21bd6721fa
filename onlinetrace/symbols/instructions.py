"""Disassembles with Capstone 5's C library. Its Python package takes 25 ms to load, for all of its processors."""

import ctypes
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# Capstone's numbers for the architecture and the mode.
_MACHINES = {"EM_X86_64": (3, 8), "EM_AARCH64": (1, 0)}
_DETAIL, _ON = 2, 3  # and for an option
_Registers = ctypes.c_uint16 * 64


class _Decoded(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint),
        ("address", ctypes.c_uint64),
        ("size", ctypes.c_uint16),
        ("bytes", ctypes.c_ubyte * 24),
        ("name", ctypes.c_char * 32),
        ("operands", ctypes.c_char * 160),
        ("detail", ctypes.c_void_p),
    )


class Instruction(NamedTuple):
    address: int
    size: int
    name: str
    operands: str
    reads: list[str]  # registers, where they were asked for
    writes: list[str]


def instructions(
    machine: str, code: bytes, address: int, most: int = 0, with_registers: bool = False
) -> list[Instruction]:
    """Up to the first that is none. Empty for an unknown machine."""
    if not code or machine not in _MACHINES:
        return []
    handle, rows, size = _handle(machine, with_registers), ctypes.POINTER(_Decoded)(), ctypes.c_size_t
    count = _library().cs_disasm(
        handle, code, size(len(code)), ctypes.c_uint64(address), size(most), ctypes.byref(rows)
    )
    decoded = [
        Instruction(
            row.address,
            row.size,
            row.name.decode(),
            row.operands.decode(),
            *(_registers(handle, row) if with_registers else ([], [])),
        )
        for row in rows[:count]
    ]
    if count:
        _library().cs_free(rows, size(count))
    return decoded


def _registers(handle: ctypes.c_size_t, row: _Decoded) -> tuple[list[str], list[str]]:
    reads, writes, counts = _Registers(), _Registers(), (ctypes.c_uint8 * 2)()
    _library().cs_regs_access(handle, ctypes.byref(row), reads, counts, writes, ctypes.byref(counts, 1))
    read, written = (
        [_library().cs_reg_name(handle, number).decode() for number in numbers]
        for numbers in (reads[: counts[0]], writes[: counts[1]])
    )
    return read, written


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("capstone")
    assert package and package.origin
    library = ctypes.CDLL(str(Path(package.origin).with_name("lib") / "libcapstone.so"))
    library.cs_reg_name.restype = ctypes.c_char_p
    return library


@cache
def _handle(machine: str, with_registers: bool) -> ctypes.c_size_t:
    handle = ctypes.c_size_t()
    _library().cs_open(*_MACHINES[machine], ctypes.byref(handle))
    if with_registers:
        _library().cs_option(handle, _DETAIL, ctypes.c_size_t(_ON))
    return handle
