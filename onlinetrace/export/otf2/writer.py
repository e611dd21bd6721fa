"""Writes an archive, one thread at a time, so that one buffer is open however many ranks there are."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import _otf2
import numpy as np
from _otf2.Config import conf

from onlinetrace.export.excerpt import Excerpt
from onlinetrace.export.otf2.calling import RecordCalls
from onlinetrace.export.otf2.definitions import Definitions, region_count
from onlinetrace.export.otf2.events import Events, track_records

# A communicator's members must fit one chunk of definitions.
_BYTES_PER_RANK = 10
_RECORDS_PER_ROW = 4  # about


def write(excerpt: Excerpt, stem: Path, compress: bool, done: Callable[[float], None]) -> None:
    definitions = min(
        max(_otf2.CHUNK_SIZE_MIN.value, _BYTES_PER_RANK * len(excerpt.ranks)), _otf2.CHUNK_SIZE_MAX.value
    )
    flush = _otf2.FlushCallbacks(pre_flush=lambda *_: _otf2.FLUSH, post_flush=None)
    # OTF2's times are unsigned, and a rank may begin before rank 0.
    shift = max(-excerpt.origin, 0)
    try:
        archive = _open_archive(stem, definitions)
        _otf2.Archive_SetFlushCallbacks(archive, flush, None)
        _otf2.Archive_SetSerialCollectiveCallbacks(archive)
        _otf2.Archive_SetCreator(archive, "onlinetrace")
        counts = _write_threads(archive, excerpt, shift, done)
        Definitions(archive, excerpt).write(shift, counts)
        _otf2.Archive_Close(archive)
    except _otf2.Error as error:
        raise OSError(None, str(error)) from None


def _open_archive(stem: Path, definitions_chunk: int) -> Any:
    """The package's wrapper takes only a path that is UTF-8."""
    prototype = ctypes.CFUNCTYPE(
        ctypes.POINTER(_otf2.Archive), *[ctypes.c_char_p] * 2, *[ctypes.c_uint64] * 5
    )
    archive = prototype(("OTF2_Archive_Open", conf.lib))(
        os.fsencode(stem),
        b"traces",
        _otf2.FILEMODE_WRITE.value,
        _otf2.CHUNK_SIZE_MIN.value,
        definitions_chunk,
        _otf2.SUBSTRATE_POSIX.value,
        _otf2.COMPRESSION_NONE.value,
    )
    if not archive:
        raise OSError(None, "the OTF2 library cannot create an archive")
    return archive


def _write_threads(archive: Any, excerpt: Excerpt, shift: int, done: Callable[[float], None]) -> list[int]:
    trace, events = excerpt.trace, Events(excerpt, shift)
    attributes = _otf2.AttributeList_New()
    counts = []
    _otf2.Archive_OpenEvtFiles(archive)
    _otf2.Archive_OpenDefFiles(archive)
    starts = trace.rows["burst_start"][trace.thread_starts] + shift
    ends = trace.rows["end"][np.append(trace.thread_starts[1:], len(trace)) - 1] + shift
    for span in trace.whole_calls(parts=_RECORDS_PER_ROW):
        calls = RecordCalls(attributes, *events.records(span))
        for location, part in trace.by_thread(span):
            thread = trace.threads[location][2]
            if span.start <= thread.start:
                writer = _otf2.Archive_GetEvtWriter(archive, location)
                _otf2.EvtWriter_Enter(writer, None, int(starts[location]), region_count(excerpt))
            calls.write(writer, part.stop)
            if thread.stop <= span.stop:
                _otf2.EvtWriter_Leave(writer, None, int(ends[location]), region_count(excerpt))
                counts.append(_close(archive, writer, location))
        done(span.stop / len(trace))
        del calls  # before the next are made
    for location, track in enumerate(excerpt.tracks.tracks, start=len(counts)):
        writer = _otf2.Archive_GetEvtWriter(archive, location)
        records = track_records(track, region_count(excerpt) + 1, shift)
        rows = len(track.rows["name"])
        RecordCalls(attributes, records, np.arange(rows)).write(writer, rows)
        counts.append(_close(archive, writer, location))
    _otf2.Archive_CloseDefFiles(archive)
    _otf2.Archive_CloseEvtFiles(archive)
    _otf2.AttributeList_Delete(attributes)
    return counts


def _close(archive: Any, writer: Any, location: int) -> int:
    """Returns the number of its events."""
    count: int = _otf2.EvtWriter_GetNumberOfEvents(writer)
    _otf2.Archive_CloseEvtWriter(archive, writer)
    # Readers warn of a thread that has no file of local definitions, even an empty one.
    _otf2.Archive_CloseDefWriter(archive, _otf2.Archive_GetDefWriter(archive, location))
    return count
