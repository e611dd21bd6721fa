"""The kernel's log of the code that a process's main thread maps, as by `dlopen`. See perf_event_open(2)."""

import ctypes
import mmap
import os
import platform
import struct
import time
import weakref
from typing import NamedTuple

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_SOFTWARE, _DUMMY, _SAMPLE_TIME, _CLOSE_ON_EXEC = 1, 9, 4, 8
_EXCLUDE_KERNEL, _EXCLUDE_HV, _MMAP, _SAMPLE_ID_ALL, _USE_CLOCKID = (1 << bit for bit in (5, 6, 8, 18, 25))
_ATTRIBUTES = struct.Struct("IIQ8xQ8xQ44xi")  # type, size, config, sample_type, flags, clockid
_HEADER, _MAPPED = struct.Struct("I2xH"), struct.Struct("16xQQQ")  # a name and the time follow
_RECORD_MMAP, _LARGEST_RECORD = 1, 4200
_BYTES = max(1 << 15, mmap.PAGESIZE)  # some 300 records. It is locked memory, of which a user has little.
_HEAD_AT, _TAIL_AT = 1024, 1032

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t


class Load(NamedTuple):
    time: int  # nanoseconds of CLOCK_MONOTONIC_RAW
    start: int
    end: int
    offset: int  # in the file
    name: bytes


class LoadLog:
    """It stays empty if the kernel refuses it."""

    def __init__(self, pid: int) -> None:
        self._memory = _map(pid, mmap.PAGESIZE + _BYTES)
        self._head, self._tail = (
            ctypes.c_uint64.from_buffer(self._memory, at) for at in (_HEAD_AT, _TAIL_AT)
        )

    @property
    def is_half_full(self) -> bool:
        return 2 * (self._head.value - self._tail.value) > _BYTES

    def take(self) -> tuple[list[Load], bool]:
        """The loads since the last call, and whether later ones may have found no room."""
        head, tail = self._head.value, self._tail.value
        if head == tail:
            return [], False
        data = (2 * bytes(self._memory)[mmap.PAGESIZE :])[tail % _BYTES :][: head - tail]
        self._tail.value = head
        loads, at = [], 0
        while at < len(data):
            kind, size = _HEADER.unpack_from(data, at)
            record, at = data[at : at + size], at + size
            if kind == _RECORD_MMAP:
                start, length, offset = _MAPPED.unpack_from(record)
                (when,), name = struct.unpack("q", record[-8:]), record[_MAPPED.size :].partition(b"\0")[0]
                loads.append(Load(when, start, start + length, offset, name))
        return loads, len(data) > _BYTES - _LARGEST_RECORD


def _map(pid: int, size: int) -> ctypes.Array[ctypes.c_char]:
    """Python's mmap would keep a descriptor for each rank, and an agent has few to spare."""
    flags = _EXCLUDE_KERNEL | _EXCLUDE_HV | _MMAP | _SAMPLE_ID_ALL | _USE_CLOCKID
    event = _ATTRIBUTES.pack(
        _SOFTWARE, _ATTRIBUTES.size, _DUMMY, _SAMPLE_TIME, flags, time.CLOCK_MONOTONIC_RAW
    )
    number, long = _PERF_EVENT_OPEN.get(platform.machine()), ctypes.c_long
    address = -1
    if number and (fd := _libc.syscall(long(number), event, *map(long, (pid, -1, -1, _CLOSE_ON_EXEC)))) >= 0:
        address = _libc.mmap(None, long(size), mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, fd, long(0))
        os.close(fd)
    if address == -1:
        return ctypes.create_string_buffer(size)
    memory = (ctypes.c_char * size).from_address(address)
    weakref.finalize(memory, _libc.munmap, long(address), long(size))
    return memory
