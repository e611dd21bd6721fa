"""The report's `io`."""

from onlinetrace.arrays import Array
from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.io.leaf import FIGURES, SUM
from onlinetrace.online.old_draft import Report

_MOST_FILES, _MOST_SERIES = 20, 8


class Io(RunningSums):
    step, subject = SUM, "The files' figures"

    def add_fields(self, into: Report, sums: Json | None) -> None:
        if not sums:
            into.add(io=None)
            return
        texts = sums["texts"]
        files = [{"path": texts[int(row["key"])], **_figures(row)} for row in sums["files"][:_MOST_FILES]]
        into.add(io={name: sums[name] for name in FIGURES} | {"files": files})
        series = [
            {"path": texts[int(row["path"])], "several": bool(row["several"]), "times": int(row["times"])}
            | _figures(row)
            for row in sums["series"][:_MOST_SERIES]
        ]
        into.add_detail(file_series=series)


def _figures(row: Array) -> Json:
    return {name: row[name].item() for name in FIGURES}


FEATURE = Io
