"""Cuts a large JSON object into the elements of its `traceEvents`, without parsing them.

The first releases of the profiler wrote that list alone.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from onlinetrace.arrays import Array, latest, run_starts
from onlinetrace.errors import InputError
from onlinetrace.sources.imports.files import blocks
from onlinetrace.sources.imports.trace import Progress

DEEPEST = 64
LARGEST = 1 << 26  # bytes of one event, and of all that is no event
_OPENING = re.compile(rb'(?:^|"traceEvents"\s*:)\s*\[')
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_MARKS = bytes(byte in b'[{]}"\\' for byte in range(256))
_SMALLER = "Profile without record_shapes or metadata of your own."
# A text, or else a value that JSON does not allow.
_TEXT_OR_FLAW = re.compile(r'("(?:[^"\\]|\\.)*+"?)|:\s*+(?:-?inf|-?nan|N/A)?(?=\s*+[,}])')


def repaired(text: bytes) -> bytes:
    """The profiler prints what it is given: any bytes in a name, and `inf`, `N/A` or nothing as a value."""
    printable = re.sub(r"[\x00-\x1f]", " ", text.decode(errors="replace"))
    return _TEXT_OR_FLAW.sub(lambda match: match[1] or ":null", printable).encode()


class Elements:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0  # of the text that is being read
        self.others: dict[str, Any] = {}  # the profiler's other fields, once all has been read

    def read(self, done: Progress) -> Iterator[tuple[pa.Array, Array]]:
        """Some elements' texts, and where in the file each begins."""
        stream, text = blocks(self.path, done), b""
        while not (opening := _OPENING.search(text)):
            if len(text) > LARGEST or not (block := next(stream, b"")):
                raise InputError(
                    f"{self.path} has no `traceEvents`, so it is no whole profile of PyTorch's. "
                    "Other JSON is not read: give what export_chrome_trace() writes."
                )
            text += block
        head, text, self.offset = text[: opening.end()], text[opening.end() :], opening.end()
        while True:
            starts, ends, close = self._scan(text)
            if len(ends):
                offsets = np.stack([starts[: len(ends)], ends], axis=1).ravel().astype(np.int32)
                pieces = pa.Array.from_buffers(
                    pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(text)]
                )
                yield pieces.take(np.arange(0, len(pieces), 2)), self.offset + offsets[::2].astype(np.int64)
            used = close if close is not None else int(ends[-1]) if len(ends) else 0
            text, self.offset = text[used:], self.offset + used
            if close is not None:
                break
            if not (block := next(stream, b"")):
                self.refuse(self.offset + len(text), "is cut: its events do not end")
            text = self._longer(text, block)
        for block in stream:
            text = self._longer(text, block)
        try:
            whole = json.loads(repaired(head + text))
        except (ValueError, RecursionError):
            self.refuse(self.offset, "is cut or damaged in the fields before or after its events")
        self.others = whole if isinstance(whole, dict) else {}

    def refuse(self, offset: int, fault: str, remedy: str = "Copy or export it again.") -> NoReturn:
        raise InputError(f"{self.path}, byte {offset:,}: the file {fault}. {remedy}")

    def _longer(self, text: bytes, block: bytes) -> bytes:
        if len(text) > LARGEST:
            self.refuse(self.offset, f"has a field or an event of over {LARGEST >> 20} MB", _SMALLER)
        return text + block

    def _scan(self, text: bytes) -> tuple[Array, Array, int | None]:
        """Where the elements begin and end, and where the list closes if it does."""
        at = np.flatnonzero(np.frombuffer(text.translate(_MARKS), bool))
        byte = np.frombuffer(text, np.uint8)[at]
        is_quote = byte == ord('"')
        if len(slashes := at[byte == ord("\\")]):
            order = np.arange(len(slashes))
            escaping = slashes[(order - latest(run_starts(slashes - order))) % 2 == 0]
            is_quote &= ~np.isin(at, escaping + 1)
        outside = np.flatnonzero(~np.logical_xor.accumulate(is_quote) & (_STEPS[byte] != 0))
        at, step = at[outside], _STEPS[byte[outside]]
        depth = np.cumsum(step)
        close = int(at[np.argmax(depth < 0)]) if (depth < 0).any() else None
        inside = at < (len(text) if close is None else close)
        if (too_deep := at[inside & (depth > DEEPEST)]).size:
            self.refuse(self.offset + int(too_deep[0]), f"is nested over {DEEPEST} deep", _SMALLER)
        return at[inside & (depth == 1) & (step > 0)], at[inside & (depth == 0)] + 1, close
