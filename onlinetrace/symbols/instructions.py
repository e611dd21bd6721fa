"""Disassembles with Capstone 5's C library. Its Python package takes 25 ms to load, for all of its processors."""

import ctypes
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# Capstone's numbers for the architecture and the mode.
MACHINES = {"EM_X86_64": (3, 8), "EM_AARCH64": (1, 0)}


class _Instruction(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint),
        ("address", ctypes.c_uint64),
        ("size", ctypes.c_uint16),
        ("bytes", ctypes.c_ubyte * 24),
        ("name", ctypes.c_char * 32),
        ("operands", ctypes.c_char * 160),
        ("detail", ctypes.c_void_p),
    )


def instructions(machine: str, code: bytes, address: int, most: int = 0) -> list[tuple[int, int, str, str]]:
    """The address, size, name and operands of each, up to the first that is none. Empty for an unknown machine."""
    if not code or machine not in MACHINES:
        return []
    rows, size = ctypes.POINTER(_Instruction)(), ctypes.c_size_t
    count = _library().cs_disasm(
        _handle(machine), code, size(len(code)), ctypes.c_uint64(address), size(most), ctypes.byref(rows)
    )
    decoded = [(row.address, row.size, row.name.decode(), row.operands.decode()) for row in rows[:count]]
    if count:
        _library().cs_free(rows, size(count))
    return decoded


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("capstone")
    assert package and package.origin
    return ctypes.CDLL(str(Path(package.origin).with_name("lib") / "libcapstone.so"))


@cache
def _handle(machine: str) -> ctypes.c_size_t:
    handle = ctypes.c_size_t()
    _library().cs_open(*MACHINES[machine], ctypes.byref(handle))
    return handle
