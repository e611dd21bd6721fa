"""Which file an address of a running process is in."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np

from onlinetrace.arrays import Array, text_key

_CODE = re.compile(rb"(?m)^(\w+)-(\w+) (?:r-xp|r--p(?= 0+ )|rwxp) (\w+) \S+ \d+ *(.*)")
_MAPPING = np.dtype([("start", "u8"), ("end", "u8"), ("base", "u8"), ("module", "u8")])
GENERATED = "[generated code]"


class Mappings:
    def __init__(self, pid: int) -> None:
        self.texts: dict[int, str] = {}  # the modules' paths
        self._path = Path(f"/proc/{pid}/maps")
        self._rows = np.zeros(1, _MAPPING)

    def locate(self, addresses: Array) -> tuple[Array, Array]:
        """Each one's module, or 0, and its offset from that module's lowest address."""
        rows = self._at(addresses)
        if (addresses >= rows["end"]).any():
            with contextlib.suppress(OSError):  # the process has gone
                self._read()
            rows = self._at(addresses)
        known = addresses < rows["end"]
        return rows["module"] * known, ((addresses - rows["base"]) * known).astype(np.int64)

    def _at(self, addresses: Array) -> Array:
        return np.asarray(self._rows[np.searchsorted(self._rows["start"], addresses, "right") - 1])

    def _read(self) -> None:
        bases: dict[str, tuple[int, int]] = {}
        rows = [(0, 0, 0, 0)]
        for start, end, offset, name in _CODE.findall(self._path.read_bytes()):
            path = os.fsdecode(name) or GENERATED
            if path not in bases or not int(offset, 16):
                bases[path] = int(start, 16) - int(offset, 16), text_key(path)
            rows.append((int(start, 16), int(end, 16), *bases[path]))
        if bases:
            self._rows = np.array(rows, _MAPPING)
            self.texts |= {key: path for path, (_, key) in bases.items()}
