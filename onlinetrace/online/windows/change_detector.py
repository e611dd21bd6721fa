"""Notices between windows that a rank has begun to do something else, so that windows can be long."""

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.online.stream_reader import StreamReader

_MIX, _BYTES, _PACE = 0.06, np.log(1.12), np.log(1.8)


class ChangeDetector:
    """Compares one thread's latest totals with those of its last window, every `every` nanoseconds."""

    def __init__(self, reader: StreamReader, every: float, now: int) -> None:
        self._reader, self._every = reader, every
        self._usual = _figures(reader.recent, len(reader.recent))
        self._totals, self._looked = reader.totals(), now

    def has_changed(self, now: int) -> bool:
        if now - self._looked < self._every:
            return False
        before, self._totals, self._looked = self._totals, self._reader.totals(), now
        length = len(self._totals)
        counts, sent, time = _figures(self._totals, length) - _figures(before, length)
        usual_counts, usual_sent, usual_time = np.pad(
            self._usual, [(0, 0), (0, length - self._usual.shape[1])]
        )
        calls, usual_calls = max(counts.sum(), 1), max(usual_counts.sum(), 1)
        chance = 1 / np.sqrt(min(calls, usual_calls))

        def grown(now: Array, usual: Array) -> float:
            return float(abs(np.log((now.sum() / calls + 1) / (usual.sum() / usual_calls + 1))))

        mix = np.abs(counts / calls - usual_counts / usual_calls).sum() / 2
        return bool(
            mix > _MIX + chance
            or grown(sent, usual_sent) > _BYTES + chance
            or grown(time, usual_time) > _PACE
        )


def _figures(edges: Array, length: int) -> Array:
    figures = np.zeros((3, length))
    figures[:, : len(edges)] = edges["count"], edges["bytes"], edges["burst_ticks"]
    return figures
