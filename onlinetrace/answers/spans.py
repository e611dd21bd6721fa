"""How much of each burst a rank's threads work in parallel regions, for a what-if on that work."""

import numpy as np

from onlinetrace.arrays import Array, Columns
from onlinetrace.errors import InputError
from onlinetrace.model.regions import Region
from onlinetrace.model.source import SPANS
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.streams import StreamFiles


class BusyTime:
    """The union of each rank's `compute` spans in one region. Ranks lie end to end on one axis of time."""

    def __init__(self, folder: RunFolder, region: Region) -> None:
        if not folder.report.openmp:
            raise InputError(
                f"{folder.path} has no parallel regions, so --kind changes nothing. Use --compute."
            )
        if SPANS in region.lacking:
            raise InputError(
                f"Region {region.id} of {folder.path} lacks some spans, which were overwritten. Run again with a "
                "larger site.memory_per_rank, or use --function."
            )
        self._width = int(2e9 * (folder.report.elapsed + 1))
        starts, ends = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for rows, texts in StreamFiles(folder, SPANS).parts(region.id, None):
            working = np.array([text == "compute" for text in texts])[rows["kind"]]
            starts.append(self._on_axis(rows, "start")[working])
            ends.append(self._on_axis(rows, "end")[working])
        start, end = (np.concatenate([[-1], *times]) for times in (starts, ends))
        order = np.argsort(start)
        self._end = np.maximum.accumulate(end[order])
        self._start = np.maximum(start[order], np.append(-1, self._end[:-1]))
        self._before = np.cumsum(self._end - self._start)

    def in_bursts(self, rows: Columns) -> Array:
        return np.asarray(
            self._until(self._on_axis(rows, "start")) - self._until(self._on_axis(rows, "burst_start"))
        )

    def _on_axis(self, rows: Columns, time: str) -> Array:
        return np.asarray(rows["rank"].astype(np.int64) * self._width + self._width // 4 + rows[time])

    def _until(self, times: Array) -> Array:
        last = np.searchsorted(self._start, times, "right") - 1
        return np.asarray(self._before[last] - np.maximum(self._end[last] - times, 0))
