"""One rank's events as spans, with what each launches and waits for."""

import re
from collections.abc import Callable

import numpy as np

from onlinetrace.arrays import Array, last_until, look_up, mapped, table, text_key
from onlinetrace.model.spans import DEVICE_KINDS, EVERY_LANE, ON_HOST, SPAN, UNKNOWN
from onlinetrace.sources.imports.kineto.events import CATEGORIES, Events
from onlinetrace.sources.imports.trace import waits_for_device

_COLLECTIVE_KERNEL = re.compile(r"[nr]ccl(?:Dev)?(?:Kernel)?_?([A-Za-z]*)")
# A `coalesced` range may hold anything, such as a pipeline's sends to its neighbours.
_COLLECTIVE_MARK = re.compile(r"(nccl|gloo):(?!coalesced)(\w+)")
_OPERATIONS = (
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
    "broadcast",
    "reduce",
    "barrier",
    "send_recv",
)
# Messages to one peer cannot be paired by their order, as collectives are.
_TO_ONE_PEER = [f"{library}:{name}" for library in ("nccl", "gloo") for name in ("send", "recv", "send_recv")]
_TYPES_BY_BYTES = {1: "byte char bool", 2: "short half bfloat16", 4: "int float", 8: "long double"}
_TYPE_BYTES = {name: size for size, names in _TYPES_BY_BYTES.items() for name in names.split()}
_MARK = np.dtype([("start", "i8"), ("end", "i8"), ("name", "u8")])


def _operation(word: str) -> str:
    plain = word.lower().replace("_", "")
    known = (name for name in _OPERATIONS if plain.startswith(name.replace("_", "")))
    return next(known, word.lower().strip("_"))


class RankSpans:
    def __init__(self, events: Events, world_size: int) -> None:
        self.texts = events.texts | {text_key(kind): kind for kind in (*DEVICE_KINDS, "runtime", "wait")}
        order = np.argsort(events.columns["start"], kind="stable")
        rows = self._rows = {name: column[order] for name, column in events.columns.items()}
        self._category = self._by_text("cat", lambda text: text_key(CATEGORIES.get(text, "")))
        self.is_inferred = not self._is("sync").any()
        self._launch = self._runtime_call(rows["correlation"])
        marks = self._is("mark") & ~self._by_text("name", lambda name: name.startswith("gloo:")).astype(bool)
        self.marks = table(_MARK, **{name: rows[name][marks] for name in ("start", "end", "name")})
        on_device = self._is("kernel") | self._is("copy")
        copied = {name: rows[name] for name in ("start", "end", "name", "bytes")}
        spans = table(SPAN, **copied, kind=self._category)
        spans["device"] = np.where(on_device, rows["device"].clip(0, 1 << 20), ON_HOST)
        on_host = self._is("runtime") | self._is("mark") & ~marks
        spans["lane"] = np.where(on_device, rows["stream"].clip(0, 1 << 30), self._threads(on_host | marks))
        launched = on_device & (self._launch >= 0)
        since_launch = np.maximum(rows["start"] - rows["start"][self._launch], 0)
        spans["launched"] = np.where(launched, since_launch, UNKNOWN)
        spans["awaited"] = spans["ordinal"] = UNKNOWN
        self._add_collectives(spans, self._is("mark") & ~marks, world_size)
        self._add_waits(spans)
        self._add_stream_waits(spans, np.flatnonzero(launched))
        self.spans = spans[on_device | on_host]

    def _is(self, category: str) -> Array:
        return np.asarray(self._category == text_key(category))

    def _by_text(self, column: str, convert: Callable[[str], int]) -> Array:
        return mapped(self._rows[column], lambda key: convert(self.texts[key]))

    def _key(self, text: str) -> int:
        self.texts[text_key(text)] = text
        return text_key(text)

    def _runtime_call(self, correlations: Array) -> Array:
        """The row of each, or -1."""
        calls = np.flatnonzero(self._is("runtime") & (self._rows["correlation"] >= 0))
        calls = calls[np.argsort(self._rows["correlation"][calls], kind="stable")]
        return np.asarray(np.append(calls, -1)[look_up(self._rows["correlation"][calls], correlations)])

    def _threads(self, on_host: Array) -> Array:
        """Numbered in the order that they appear."""
        threads, first = np.unique(self._rows["thread"][on_host], return_index=True)
        return np.asarray(np.append(np.argsort(np.argsort(first)), 0)[look_up(threads, self._rows["thread"])])

    def _add_collectives(self, spans: Array, of_gloo: Array, world_size: int) -> None:
        """NCCL's are named by their own notes, or else by the range that launched them, or else by their kernel."""
        rows = self._rows

        def of_mark(name: str) -> int:
            match = _COLLECTIVE_MARK.match(name)
            return self._key(f"{match[1]}:{_operation(match[2])}") if match else 0

        def of_kernel(name: str) -> int:
            match = _COLLECTIVE_KERNEL.match(name)
            return self._key(f"nccl:{_operation(match[1]) or 'unknown'}") if match else 0

        marked = self._by_text("name", of_mark) * self._is("mark")
        by_kernel = self._by_text("name", of_kernel) * self._is("kernel")
        noted = self._by_text("collective", lambda name: of_mark(f"nccl:{name}"))
        called = rows["start"][self._launch]
        around = last_until(np.flatnonzero(marked), rows["start"], called)
        by_range = marked[around] * ((around >= 0) & (self._launch >= 0) & (called <= rows["end"][around]))
        names = np.select(
            [of_gloo, by_kernel == 0, noted != 0, by_range != 0], [marked, 0, noted, by_range], by_kernel
        )
        at = np.flatnonzero(names)
        spans["kind"][of_gloo] = text_key("runtime")
        spans["kind"][at], spans["name"][at] = text_key("collective"), names[at]
        spans["group"][at] = rows["group"][at] ^ of_gloo[at]  # gloo and NCCL count their collectives apart
        members = np.where(rows["members"][at] > 0, rows["members"][at], world_size)
        spans["members"][at] = members.clip(0, 1 << 30)
        type_bytes = self._by_text("type", lambda name: _TYPE_BYTES.get(name.lower(), 0))
        size = (type_bytes * rows["elements"].clip(0, 1 << 48))[at]
        spans["bytes"][at] = np.where(size > 0, size, UNKNOWN)
        at = at[~np.isin(names[at], list(map(text_key, _TO_ONE_PEER)))]
        at = at[np.argsort(spans["group"][at], kind="stable")]
        spans["ordinal"][at] = np.arange(len(at)) - np.searchsorted(spans["group"][at], spans["group"][at])

    def _add_waits(self, spans: Array) -> None:
        """A copy blocks its call if it ends within it."""
        rows = self._rows
        blocks = self._is("runtime") & (self._by_text("name", waits_for_device) > 0)
        waits = blocks & (self._by_text("name", lambda name: "Memcpy" not in name) > 0)
        for_all = self._by_text("name", lambda name: bool(re.search("(Device|Ctx|Thread)Sync", name))) > 0
        spans["kind"][waits], spans["awaited"][waits & for_all] = text_key("wait"), EVERY_LANE
        notes = np.flatnonzero(self._is("sync") & (self._launch >= 0) & (waits & ~for_all)[self._launch])
        calls, records = self._launch[notes], self._runtime_call(rows["record"][notes])
        spans["awaited"][calls] = np.maximum(rows["awaited"], rows["stream"])[notes].clip(UNKNOWN, 1 << 30)
        spans["recorded"][calls] = (rows["start"][calls] - rows["start"][records]) * (records >= 0)
        ends_in_call = (self._launch >= 0) & (rows["end"] <= rows["end"][self._launch])
        with_host = self._by_text("name", lambda name: "DtoH" in name or "Pageable" in name) > 0
        copies = np.flatnonzero(self._is("copy") & ends_in_call & (with_host | blocks[self._launch]))
        calls = self._launch[copies]
        spans["kind"][calls], spans["awaited"][calls] = text_key("wait"), spans["lane"][copies]

    def _add_stream_waits(self, spans: Array, launched: Array) -> None:
        """A stream's wait for an event holds up the next span that is launched on it."""
        rows = self._rows
        records = self._runtime_call(rows["record"])
        is_wait = self._is("sync") & (rows["stream"] >= 0) & (rows["awaited"] >= 0) & (records >= 0)
        for stream in np.unique(rows["stream"][is_wait]).tolist():
            on_stream, correlation = rows["stream"] == stream, rows["correlation"]
            waits, queued = np.flatnonzero(is_wait & on_stream), launched[on_stream[launched]]
            held = np.append(queued, -1)[np.searchsorted(correlation[queued], correlation[waits])]
            waits, held = waits[held >= 0], held[held >= 0]
            spans["awaited"][held] = rows["awaited"][waits].clip(0, 1 << 30)
            spans["recorded"][held] = rows["start"][held] - rows["start"][records[waits]]
