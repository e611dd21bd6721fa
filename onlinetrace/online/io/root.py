"""The report's `io`."""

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
            FileAccesses(path=paths[int(row["key"])], **{name: row[name].item() for name in FIGURES})
            for row in sums["files"][:_MOST_FILES]
        ]
        into.report.io = Io(
            time=sums["time"], bytes_read=sums["bytes_read"], bytes_written=sums["bytes_written"], files=files
        )
        into.detail.file_series = [
            FileSeries(
                path=paths[int(row["path"])],
                several=bool(row["several"]),
                times=int(row["times"]),
                **{name: row[name].item() for name in FIGURES},
            )
            for row in sums["series"][:_MOST_SERIES]
        ]


FEATURE = IoFeature
