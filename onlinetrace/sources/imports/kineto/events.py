"""The events of one file that we use, as columns."""

from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from onlinetrace.arrays import Array, Columns, text_key
from onlinetrace.errors import InputError
from onlinetrace.ranges import MOST_RANKS
from onlinetrace.sources.imports.kineto.elements import Elements, repaired
from onlinetrace.sources.imports.trace import Progress

_OPERATORS = ("operator", "cpu_op")
# Ours, by their categories. Older releases wrote the short ones.
CATEGORIES = {
    "kernel": "kernel",
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "memcpy", "memset"), "copy"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "xpu_runtime", "mtia_runtime", "runtime"), "runtime"),
    "cuda_sync": "sync",
    **dict.fromkeys(("user_annotation", *_OPERATORS), "mark"),
}
# Of the operators we use only the steps and collectives, which older releases put there.
_WANTED = (
    rf'"cat"\s*:\s*"(?i:{"|".join(name for name in CATEGORIES if name not in _OPERATORS)})"'
    rf'|"cat"\s*:\s*"(?i:{"|".join(_OPERATORS)})"\s*,\s*"name"\s*:\s*"(ProfilerStep#|nccl:|gloo:)'
)
_NUMBERS = {
    **{name: name for name in ("correlation", "device", "stream", "bytes")},
    "awaited": "wait_on_stream",
    "record": "wait_on_cuda_event_record_corr_id",
    "elements": "In msg nelems",
    "members": "Group size",
}
_TEXTS = {"collective": "Collective name", "type": "dtype", "group": "Process Group Name", "thread": "tid"}
_MICROSECONDS = pa.decimal128(38, 18)
_SCHEMA = pa.schema(
    dict.fromkeys(("ph", "cat", "name"), pa.string()) | dict.fromkeys(("ts", "dur"), _MICROSECONDS)
)
_FAULTS = (pa.ArrowException, UnicodeDecodeError)


class Events(NamedTuple):
    """A number that is lacking is -1. A text is its `text_key`, and times are nanoseconds."""

    columns: Columns  # start, end, cat, name, and the keys of _NUMBERS and _TEXTS
    texts: dict[int, str]
    rank: int | None
    world_size: int | None
    base: int  # the time from which the others count


def read_events(path: Path, done: Progress) -> Events:
    elements, parts = Elements(path), []
    texts: dict[int, str] = {}
    for pieces, offsets in elements.read(done):
        wanted = pc.match_substring_regex(pieces, _WANTED)
        pieces, offsets = pieces.filter(wanted), offsets[np.asarray(wanted)]
        try:
            parts += [_columns(pieces, texts)] if len(pieces) else []
        except _FAULTS:
            pieces = pa.array(map(repaired, pieces.to_pylist()), pa.binary())
            try:
                parts.append(_columns(pieces, texts))
            except _FAULTS:
                elements.refuse(int(offsets[_first_fault(pieces)]), "has an event that is damaged")
    if not any(len(part["start"]) for part in parts):
        raise nothing_in(path)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    job, base = elements.others.get("distributedInfo"), _number(elements.others, "baseTimeNanoseconds")
    return Events(columns, texts, _number(job, "rank", MOST_RANKS), _number(job, "world_size"), base or 0)


def _number(fields: object, name: str, limit: int = 1 << 62) -> int | None:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, int) and 0 <= value < limit else None


def nothing_in(path: Path) -> InputError:
    return InputError(
        f"{path} has no kernels, steps or ranges of PyTorch's profiler. Profile with ProfilerActivity.CUDA, or call "
        "step(). Other tools' JSON is not read."
    )


def _first_fault(pieces: pa.Array) -> int:
    def fails(count: int) -> bool:
        try:
            _columns(pieces[: count + 1], {})
        except _FAULTS:
            return True
        return False

    return bisect_left(range(len(pieces) - 1), True, key=fails)


def _columns(pieces: pa.Array, texts: dict[int, str]) -> Columns:
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(pieces)], pieces), b"\n")[0].as_buffer()
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(_SCHEMA, newlines_in_values=True, unexpected_field_behavior="ignore"),
    )
    is_span = pc.equal(table["ph"], "X").fill_null(False).combine_chunks()
    table, strings = table.filter(is_span), pieces.filter(is_span).cast(pa.string())
    start = _nanoseconds(table["ts"])
    return {
        "start": start,
        "end": start + np.maximum(_nanoseconds(table["dur"]), 0),
        "cat": _keys(pc.utf8_lower(table["cat"]), texts),
        "name": _keys(table["name"], texts),
        **{
            ours: np.asarray(_field(strings, theirs, r"[0-9]{1,18}\b").cast(pa.int64()).fill_null(-1))
            for ours, theirs in _NUMBERS.items()
        },
        **{ours: _keys(_field(strings, theirs, r'[^",}\n]*'), texts) for ours, theirs in _TEXTS.items()},
    }


def _field(events: pa.Array, name: str, value: str) -> pa.ChunkedArray:
    """In quotes or not, since releases and vendors differ in that. Null where it is lacking, or of another form."""
    matches = pc.extract_regex(events, rf'"{name}"\s*:\s*"?(?P<value>{value})')
    return pa.chunked_array([pc.struct_field(matches, "value")])


def _nanoseconds(microseconds: pa.ChunkedArray) -> Array:
    """A float would lose them."""
    if microseconds.null_count:
        raise pa.ArrowInvalid("an event has no time")
    exact = pc.round(microseconds, 3).cast(pa.decimal128(19, 3))
    return np.asarray(pc.multiply(exact, pa.scalar(1000, pa.decimal128(4))).cast(pa.int64()))


def _keys(column: pa.ChunkedArray, texts: dict[int, str]) -> Array:
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    keys = list(map(text_key, distinct))
    texts.update(zip(keys, distinct, strict=True))
    return np.asarray(np.array(keys, np.int64)[np.asarray(encoded.indices)])
