"""Writes a run's page.

While the job runs, report.html has no data and is written once. It polls report.js, which is small, and loads
the blocks that this names from report-blocks/. A page opened from a file may load scripts and nothing else, so
both are calls of `receive` in web/follow.js. At the end, report.html becomes one file that has everything.
"""

import math
from contextlib import suppress
from pathlib import Path

from onlinetrace.report.contents import Contents
from onlinetrace.report.document import document, encoded
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import live_files, replace_file

_SCRIPTS = [
    f"{name}.js"
    for name in (
        "report",
        "flame",
        "scatter",
        "history",
        "maps",
        "lanes",
        "lane_picture",
        "lane_pointer",
        "timeline",
        "parallelism",
    )
]
# The CPU for timelines. While ranks run: a fifth of the default overhead limit, in pauses of a few time slices.
_LIVE_SHARE, _LIVE_SECONDS, _LIVE_PER_TIMELINE = 0.001, 0.06, 0.03
# After them, the job's end waits for it.
_FINAL_SECONDS = 0.15


def single_file(folder: RunFolder) -> bytes:
    """The page to send, for a reader who has time for every timeline."""
    return _single_file(*Contents().update(folder, math.inf, math.inf))


def _single_file(data: bytes, blocks: dict[str, bytes]) -> bytes:
    return document({"data": data, **blocks}, _SCRIPTS)


class Page:
    """The page in a run folder. The job pays for each write, so it does only what is new."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._data_file, self._block_folder = live_files(path)
        self._contents = Contents()
        self._is_live = False
        self._written: set[str] = set()

    def write(self, folder: RunFolder, new_timelines: bool = True) -> None:
        if folder.report.state == "running":
            self._write_live(folder, new_timelines)
        else:
            self._write_final(folder)

    def _write_live(self, folder: RunFolder, new_timelines: bool) -> None:
        earned = _LIVE_SHARE * folder.report.elapsed - self._contents.timelines.committed
        data, blocks = self._contents.update(
            folder, min(earned, _LIVE_SECONDS * new_timelines), _LIVE_PER_TIMELINE
        )
        if not self._is_live:
            self._block_folder.mkdir(exist_ok=True)
        for name in blocks.keys() - self._written:
            # No page asks for a block before the data names it, so this need not be atomic.
            self._block_file(name).write_bytes(_delivery(blocks[name]))
            self._written.add(name)
        replace_file(self._data_file, _delivery(data))
        self._remove(self._written - blocks.keys())
        if not self._is_live:
            files = encoded({"data": self._data_file.name, "blocks": self._block_folder.name})
            replace_file(self._path, document({"files": files}, [*_SCRIPTS, "follow.js"], live=True))
            self._is_live = True

    def _write_final(self, folder: RunFolder) -> None:
        per_timeline = _FINAL_SECONDS / max(len(folder.report.regions), 1)
        replace_file(self._path, _single_file(*self._contents.update(folder, _FINAL_SECONDS, per_timeline)))
        if self._is_live:
            # This makes a page that is open load itself again.
            replace_file(self._data_file, _delivery(encoded({"ended": True})))
            self._is_live = False
            self._remove(set(self._written))
            # On NFS, a file that a reader has open lingers.
            with suppress(OSError):
                self._block_folder.rmdir()

    def _block_file(self, name: str) -> Path:
        return self._block_folder / f"{name}.js"

    def _remove(self, names: set[str]) -> None:
        for name in names:
            self._block_file(name).unlink(missing_ok=True)
        self._written -= names


def _delivery(text: bytes) -> bytes:
    return b"receive(%s);\n" % text
