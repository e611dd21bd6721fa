"""Which file an address of a running process was in. After `dlclose`, another library may get the same addresses."""

import contextlib
import mmap
import os
import struct
import time

import numpy as np

from onlinetrace.arrays import Array, text_key
from onlinetrace.files import mapped_path, open_regular
from onlinetrace.sources.live.load_log import Load, LoadLog
from onlinetrace.sources.live.mapped_files import mappings_of

_MAPPING = np.dtype([("start", "u8"), ("end", "u8"), ("base", "u8"), ("module", "u8")])
_UNKNOWN = (0, 0, 0, 0)
GENERATED = "[generated code]"

_SEGMENTS = struct.Struct("32xQ16xH")  # in an ELF header: where its table of segments is, and their number
_SEGMENT = struct.Struct("IIQQ8xQ16x")  # type, flags, offset, address, size
_LOADED, _EXECUTABLE = 1, 1


class Mappings:
    """The kernel's log says when the main thread loaded what. Of other threads' loads, only the outcome is seen."""

    def __init__(self, pid: int) -> None:
        self.texts: dict[int, str] = {}  # the modules' paths
        self.log = LoadLog(pid)
        self._pid = pid
        self._first_mapped: dict[str, int] = {}  # by path, in nanoseconds since 1970
        self._rows = np.zeros(1, _MAPPING)
        self._read()

    def locate(self, addresses: Array, times: Array) -> tuple[Array, Array]:
        """Each one's module at its time, or 0, and its offset from that module's lowest address."""
        loads, overflowed = self.log.take()
        rows, logged, rising = self._at(addresses), np.zeros(len(addresses), bool), np.sort(addresses)
        bounds = np.searchsorted(rising, np.array([(load.start, load.end) for load in loads], np.uint64))
        for load, (first, last) in zip(loads, bounds.tolist(), strict=True):
            path = self._note(load)
            if first < last:
                inside = (load.start <= addresses) & (addresses < load.end)
                base = _base(self._pid, path, load)
                rows[inside & (times >= load.time)] = load.start, load.end, base, text_key(path)
                logged |= inside
        if overflowed and loads:
            rows[logged & (times > loads[-1].time)] = _UNKNOWN
        if loads or not all(map(self._is_still_there, rows[np.unique(rows["start"], return_index=True)[1]])):
            self._read()
            now = self._at(addresses)
            moved = ~logged & (now["module"] != 0) & (now[["module", "base"]] != rows[["module", "base"]])
            # Where one took another's place unlogged, we cannot tell which of them ran.
            now[rows["module"] != 0] = _UNKNOWN
            rows[moved] = now[moved]
        return rows["module"], ((addresses - rows["base"]) * (rows["module"] != 0)).astype(np.int64)

    def _at(self, addresses: Array) -> Array:
        rows = self._rows[np.searchsorted(self._rows["start"], addresses, "right") - 1]
        rows[addresses >= rows["end"]] = _UNKNOWN
        return np.asarray(rows)

    def _is_still_there(self, row: Array) -> bool:
        """Far quicker than reading all mappings again."""
        start, end, _, module = row.tolist()
        try:
            return text_key(
                mapped_path(os.readlink(f"/proc/{self._pid}/map_files/{start:x}-{end:x}"))
            ) == int(module)
        except OSError:
            return bool(module) and not self.texts[module].startswith("/")

    def _note(self, load: Load) -> str:
        """Returns its path. Once that has held two builds, neither's names would be right for all its samples."""
        path = GENERATED if load.name == b"//anon" else mapped_path(load.name)
        self.texts.setdefault(text_key(path), path)
        loaded = time.time_ns() - (time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW) - load.time)
        if (first := self._first_mapped.setdefault(path, loaded)) != loaded:
            with contextlib.suppress(OSError):
                if os.stat(path).st_ctime_ns > first:
                    self.texts[text_key(path)] = f"{path} (replaced)"
        return path

    def _read(self) -> None:
        bases: dict[str, tuple[int, int]] = {}
        rows = [_UNKNOWN]
        for start, end, offset, _, name in mappings_of(self._pid):
            path = name or GENERATED
            if path not in bases or not offset:
                bases[path] = start - offset, text_key(path)
            rows.append((start, end, *bases[path]))
        if bases:
            self._rows = np.array(rows, _MAPPING)
            self.texts = {key: path for path, (_, key) in bases.items()} | self.texts
            self._first_mapped = dict.fromkeys(bases, time.time_ns()) | self._first_mapped


def _base(pid: int, path: str, load: Load) -> int:
    """The module's lowest address. Some linkers put code further from that than it is from the file's start."""
    if not path.startswith("/"):
        return load.start
    for place in (f"/proc/{pid}/root{path}", path):
        with contextlib.suppress(OSError, struct.error), open_regular(place) as file:
            head = file.read(mmap.PAGESIZE)
            at, count = _SEGMENTS.unpack_from(head)
            table = _SEGMENT.iter_unpack(head[at : at + count * _SEGMENT.size])
            segments = [segment for kind, *segment in table if kind == _LOADED]
            for flags, offset, address, size in segments:
                if flags & _EXECUTABLE and offset - offset % mmap.PAGESIZE <= load.offset < offset + size:
                    lowest: int = load.start - load.offset - (address - offset) + segments[0][2]
                    return max(lowest, 0)
    return max(load.start - load.offset, 0)
