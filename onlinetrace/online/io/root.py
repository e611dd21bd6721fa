"""The report's `io`."""

from typing import Any

from onlinetrace.arrays import Array
from onlinetrace.model.report import Documents
from onlinetrace.model.work import FileAccesses, FileSeries, Io
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.io.leaf import FIGURES, SUM, IoSums

_MOST_FILES, _MOST_SERIES = 20, 8


class IoFeature(RunningSums[None, IoSums]):
    step = SUM

    def add_fields(self, into: Documents, sums: IoSums) -> None:
        paths = sums["texts"]
        files = [
            FileAccesses(path=paths[int(row["key"])], **_figures(row)) for row in sums["files"][:_MOST_FILES]
        ]
        into.report.io = Io(files=files, **_figures(sums["totals"][0]))
        into.detail.file_series = [
            FileSeries(
                path=paths[int(row["path"])],
                several=bool(row["several"]),
                times=int(row["times"]),
                **_figures(row),
            )
            for row in sums["series"][:_MOST_SERIES]
        ]


def _figures(row: Array) -> dict[str, Any]:
    return {name: row[name].item() for name in FIGURES}


FEATURE = IoFeature
