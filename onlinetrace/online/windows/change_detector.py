"""Notices between windows that a rank has begun to do something else, so that windows can be long."""

import numpy as np

from onlinetrace.arrays import Array
from onlinetrace.online.orders import Sign
from onlinetrace.online.stream_reader import StreamReader

# What counts as a change.
_MIX = 0.06  # the share of calls that are made elsewhere
_BYTES = np.log(1.12)  # the ratio of the bytes a call
_PACE = np.log(1.8)  # the ratio of the time between calls; a busy machine explains less


class ChangeDetector:
    """Compares one thread's latest totals with those of an earlier window."""

    def __init__(self, reader: StreamReader, now: int) -> None:
        self.reader = reader
        self._usual = self._next_usual = reader.recent
        self._totals, self._looked = reader.totals(), now

    def note_window(self, now: int) -> None:
        """A change may have begun late in it, and would then seem usual. So it counts only after a further look."""
        self._next_usual = self.reader.recent
        self._totals, self._looked = self.reader.taken, now

    def look(self, now: int, every: float) -> list[Sign]:
        """The signs of a change, unless it has looked within the last `every` nanoseconds."""
        if now - self._looked < every:
            return []
        before, self._totals, self._looked = self._totals, self.reader.totals(), now
        length = len(self._totals)
        counts, sent, time = _figures(self._totals, length) - _figures(before, length)
        usual_counts, usual_sent, usual_time = _figures(self._usual, length)
        self._usual = self._next_usual
        calls, usual_calls = max(counts.sum(), 1), max(usual_counts.sum(), 1)
        chance = 1 / np.sqrt(min(calls, usual_calls))

        def grown(now: Array, usual: Array) -> float:
            return float(abs(np.log((now.sum() / calls + 1) / (usual.sum() / usual_calls + 1))))

        mix = np.abs(counts / calls - usual_counts / usual_calls).sum() / 2
        signs: dict[Sign, bool] = {
            "traffic": mix > _MIX + chance or grown(sent, usual_sent) > _BYTES + chance,
            "pace": grown(time, usual_time) > _PACE,
        }
        return [sign for sign, shows in signs.items() if shows]


def _figures(edges: Array, length: int) -> Array:
    figures = np.zeros((3, length))
    figures[:, : len(edges)] = edges["count"], edges["bytes"], edges["burst_ticks"]
    return figures
