"""OpenMP's totals and spans, from the threads' states within Extrae's parallel regions."""

import re

import numpy as np

from onlinetrace.arrays import Array, Columns, mapped, rows_at, run_starts, sum_by_key, table, text_key
from onlinetrace.model import extrae
from onlinetrace.model.source import SPANS
from onlinetrace.model.spans import PARALLEL_REGION, SPAN, Teams
from onlinetrace.sources.imports.paraver.calls import function_name
from onlinetrace.sources.recording import Beside

_THREAD_SPAN = np.dtype(SPAN.descr[:5])
_UNNAMED = "an unnamed function"


def _region_name(label: str) -> str:
    """The compiler's number tells a function's regions apart."""
    numbers = re.findall(r"\._omp_fn\.\d+", label)
    return (function_name(label) or _UNNAMED) + "".join(numbers[-1:])


class TeamCounter:
    """Of one rank. Paraver shows no barriers, so imbalance is that of each whole region."""

    def __init__(self, rank: int, first_lane: int, size: int, functions: dict[int, str]) -> None:
        self._rank, self._first = rank, first_lane
        self._size, self._functions = size, functions
        self._regions, self._texts = np.zeros(0, PARALLEL_REGION), {text_key("compute"): "compute"}
        self._beside = 0  # see `Teams.beside`
        # The stretch that goes on, serial or parallel: its start, whether it is parallel, and its function.
        self._going = np.zeros((3, 1), np.int64)
        self._sums = np.zeros(self._size + 1)  # each thread's work in it so far, and the main thread's calls
        self._serial = 0  # before it

    def totals(self) -> Teams | None:
        return Teams(self._size, self._regions, self._texts, self._beside) if len(self._regions) else None

    def add(self, states: Columns, events: Columns) -> list[Beside]:
        """`states` also say whether each is `in_call`, and `events` are the main thread's."""
        starts, is_parallel, function = stretches = self._stretches(events)
        thread, length = states["lane"] - self._first, states["end"] - states["start"]
        stretch = np.maximum(np.searchsorted(starts, states["start"], "right") - 1, 0)
        runs, calls = states["state"] == extrae.RUNNING, states["in_call"] & (thread == 0)
        in_region, width = is_parallel[stretch] > 0, self._size + 1
        self._beside += int(length[~in_region & runs & (thread > 0)].sum())
        self._beside -= int(length[~in_region & ~runs & ~calls & (thread == 0)].sum())
        cells = stretch * width + np.where(calls, self._size, thread)
        sums = np.bincount(cells, length * (runs | calls), len(starts) * width).reshape(-1, width)
        sums = sums.astype(float)  # without any state, they are integers
        sums[0] += self._sums
        self._going, self._sums = stretches[:, -1:], sums[-1]
        keys = mapped(function, self._name_key)
        self._close(np.diff(starts) - sums[:-1, -1], is_parallel[:-1] > 0, keys[:-1], sums[:-1, :-1])
        at = np.flatnonzero(runs & in_region & (length > 0))
        at = at[np.argsort(states["end"][at], kind="stable")]
        times = {name: states[name][at] for name in ("start", "end")}
        spans = table(
            _THREAD_SPAN, **times, lane=thread[at], name=keys[stretch[at]], kind=text_key("compute")
        )
        return [Beside(self._rank, SPANS, spans, self._texts)] if len(spans) else []

    def _stretches(self, events: Columns) -> Array:
        edges = rows_at(events, events["type"] == extrae.PARALLEL_REGION)
        new = np.stack([edges["time"], edges["value"] != 0, np.zeros_like(edges["time"])])
        stretches = np.concatenate([self._going, new], axis=1)
        stretches = stretches[:, run_starts(stretches[1])]
        named = rows_at(events, (events["type"] == extrae.PARALLEL_FUNCTION) & (events["value"] != 0))
        stretches[2, np.searchsorted(stretches[0], named["time"], "right") - 1] = named["value"]
        return stretches

    def _name_key(self, function: int) -> int:
        name = _region_name(self._functions.get(function, ""))
        self._texts[text_key(name)] = name
        return text_key(name)

    def _close(self, time: Array, is_parallel: Array, keys: Array, work: Array) -> None:
        """Serial and parallel stretches alternate."""
        before = np.append(self._serial, time)
        self._serial, size, useful = before[-1], (work > 0).sum(axis=1), work.sum(axis=1)
        sums = {"thread_ticks": size * time, "useful": useful, "imbalance": size * work.max(axis=1) - useful}
        rows = table(PARALLEL_REGION, key=keys, count=1, time=time, serial=before[:-1], **sums)
        self._regions = sum_by_key([self._regions, rows[is_parallel]])
