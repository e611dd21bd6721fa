"""Writes report.html."""

from pathlib import Path

from onlinetrace.report.document import write_page
from onlinetrace.report.story import story
from onlinetrace.store.folder import RunFolder


class Page:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, folder: RunFolder) -> None:
        write_page(self._path, "onlinetrace", list(story(folder.report, folder.path).values()))
