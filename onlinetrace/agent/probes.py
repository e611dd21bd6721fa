"""Questions that `onlinetrace doctor` puts to this host. None of them starts MPI or the application."""

import ctypes
import os
import platform
import struct
import subprocess
import sys
from pathlib import Path

from onlinetrace.buffers.counters import COUNTERS

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_RAW_EVENT = 4
_USER_SPACE_ONLY = 1 << 5 | 1 << 6
_ASK_LIBRARY = """
import ctypes, sys
text = ctypes.create_string_buffer(65536)
ctypes.CDLL(sys.argv[1]).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
sys.stdout.buffer.write(text.value)
"""
_ASK_MPI4PY = """
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
print(MPI.Get_library_version())
"""


def can_count(counter: str) -> bool:
    kind, event = COUNTERS.get(counter) or (_RAW_EVENT, int(counter[1:], 16))
    attributes = ctypes.create_string_buffer(struct.pack("=IIQ24xQ16x", kind, 64, event, _USER_SPACE_ONLY))
    number = _PERF_EVENT_OPEN.get(platform.machine(), -1)
    fd: int = ctypes.CDLL(None).syscall(number, attributes, *map(ctypes.c_long, (0, -1, -1, 0)))
    if fd >= 0:
        os.close(fd)
    return fd >= 0


def library_description(library: Path) -> str:
    """What an MPI library says of itself. It is loaded in another process, since that can crash."""
    return output_of(sys.executable, "-I", "-c", _ASK_LIBRARY, library)


def mpi4py_description(python: Path) -> str:
    return output_of(python, "-c", _ASK_MPI4PY)


def output_of(*command: str | Path) -> str:
    """Empty if the command fails."""
    try:
        output = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=30
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return output.decode(errors="replace").strip("\0\n ")
