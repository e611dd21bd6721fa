"""The files that most I/O time goes to, in words."""

from pathlib import PurePath

from onlinetrace.store.folder import RunFolder
from onlinetrace.units import format_size, format_time

_SAME_COUNT = 0.2  # the first and last times of something that recurs may not be counted with it


def main_access(folder: RunFolder) -> str | None:
    """Such as `writing state.bin (503 MB) every 400 iterations`."""
    if not (series := next(iter(folder.detail.get("file_series") or ()), None)):
        return None
    name = PurePath(series["path"]).name + " and files like it" * series["several"]
    if series["bytes_read"] >= series["bytes_written"]:
        return f"reading {name} ({format_size(series['bytes_read'])})"
    return f"writing {name} ({format_size(series['bytes_written'])}) {_how_often(series['times'], folder)}".rstrip()


def _how_often(times: int, folder: RunFolder) -> str:
    if times <= 1:
        return "once" * times
    for each in folder.report.get("recurring") or ():
        if abs(each["count"] - times) <= 1 + _SAME_COUNT * times:
            return f"every {each['every']:,} iterations, {times:,} times in all"
    return f"{times:,} times, or every {format_time(folder.report['elapsed'] / times)}"
