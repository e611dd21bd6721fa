"""Writes an archive, one thread at a time, so that one buffer is open however many ranks there are."""

import ctypes
from collections.abc import Callable
from functools import cache
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any

import _otf2
import numpy as np
from _otf2.Config import conf

from onlinetrace.arrays import Array
from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.otf2.definitions import Definitions, region_count
from onlinetrace.export.otf2.events import AFTER, Events, Records
from onlinetrace.export.pieces import BATCH

# A communicator's members must fit one chunk of definitions.
_BYTES_PER_RANK = 10


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    definitions = min(
        max(_otf2.CHUNK_SIZE_MIN.value, _BYTES_PER_RANK * len(excerpt.ranks)), _otf2.CHUNK_SIZE_MAX.value
    )
    layout = (_otf2.CHUNK_SIZE_MIN.value, definitions, _otf2.SUBSTRATE_POSIX, _otf2.COMPRESSION_NONE)
    flush = _otf2.FlushCallbacks(pre_flush=lambda *_: _otf2.FLUSH, post_flush=None)
    # OTF2's times are unsigned, and a rank may begin before rank 0.
    shift = max(-excerpt.origin, 0)
    try:
        archive = _otf2.Archive_Open(str(stem), "traces", _otf2.FILEMODE_WRITE, *layout)
        _otf2.Archive_SetFlushCallbacks(archive, flush, None)
        _otf2.Archive_SetSerialCollectiveCallbacks(archive)
        _otf2.Archive_SetCreator(archive, "onlinetrace")
        counts = _write_threads(archive, excerpt, shift, done)
        Definitions(archive, excerpt).write(shift, counts)
        _otf2.Archive_Close(archive)
    except _otf2.Error as error:
        raise OSError(None, str(error)) from None


def _write_threads(archive: Any, excerpt: Excerpt, shift: int, done: Callable[[float], None]) -> list[int]:
    rows, events = excerpt.rows, Events(excerpt, shift)
    attributes = _otf2.AttributeList_New()
    counts = []
    _otf2.Archive_OpenEvtFiles(archive)
    _otf2.Archive_OpenDefFiles(archive)
    for location, (_, _, span) in enumerate(excerpt.threads):
        writer = _otf2.Archive_GetEvtWriter(archive, location)
        _otf2.EvtWriter_Enter(
            writer, None, int(rows["burst_start"][span.start]) + shift, region_count(excerpt)
        )
        calls = span.start + np.flatnonzero(~rows["extra"][span])
        for first, last in pairwise([*calls[::BATCH].tolist(), span.stop]):
            _write_records(writer, attributes, events.records(np.arange(first, last)), calls)
            done(last / len(rows["extra"]))
        _otf2.EvtWriter_Leave(writer, None, int(rows["end"][span.stop - 1]) + shift, region_count(excerpt))
        counts.append(_otf2.EvtWriter_GetNumberOfEvents(writer))
        _otf2.Archive_CloseEvtWriter(archive, writer)
        # Readers warn of a thread that has no file of local definitions, even an empty one.
        _otf2.Archive_CloseDefWriter(archive, _otf2.Archive_GetDefWriter(archive, location))
    _otf2.Archive_CloseDefFiles(archive)
    _otf2.Archive_CloseEvtFiles(archive)
    _otf2.AttributeList_Delete(attributes)
    return counts


def _write_records(writer: Any, attributes: Any, kinds: list[Records], calls: Array) -> None:
    """The library takes one record at a time. Each kind is an iterator that writes its next one."""
    writers = []
    for kind in kinds:
        handles = (writer, attributes) if kind.function.startswith("EvtWriter") else (attributes,)
        columns: list[Any] = [repeat(ctypes.addressof(handle.contents)) for handle in handles]
        columns += [repeat(value) if isinstance(value, int) else value.tolist() for value in kind.arguments]
        writers.append(map(_function(kind.function, len(columns)), *columns))
    sizes = [len(kind.rows) for kind in kinds]
    row = np.concatenate([kind.rows for kind in kinds])
    place = np.searchsorted(calls, row, "right") * (AFTER + 1) + np.repeat(
        [kind.place for kind in kinds], sizes
    )
    turns = np.repeat(np.arange(len(kinds)), sizes)[np.lexsort((row, place))]
    if failure := next(filter(None, map(next, map(writers.__getitem__, turns.tolist()))), None):
        raise _otf2.Error(_otf2.ErrorCode(failure))


@cache
def _function(name: str, arguments: int) -> Any:
    """A function of the C library. The package's wrappers declare it again at each call, which is slow.

    Every argument is a pointer or an unsigned integer, so each is passed as one 64-bit word.
    """
    return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_uint64] * arguments)((f"OTF2_{name}", conf.lib))
