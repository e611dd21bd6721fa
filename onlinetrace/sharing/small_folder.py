"""Writes a running job's JSON files under a `folder_budget`: compressed, and thinned until they fit."""

import contextlib
import gzip
import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from onlinetrace.model.report import Documents
from onlinetrace.sharing.documents import files_of, noted
from onlinetrace.sharing.thinning import Thinned, thinner_and_thinner
from onlinetrace.store import layout

_LOG_BYTES = 4000  # in each of its two files
# The manifest grows between two reports, by about 200 bytes for a chunk of at least 4 kB.
_LEAST_MANIFEST, _MANIFEST_SHARE = 2000, 0.05
_LEVEL = 6  # of gzip; the highest takes three times as long, for 2% less


class SmallFolder:
    def __init__(self, path: Path, folder_budget: int, trace_budget: int) -> None:
        self._path, self._budget, self._trace_budget = path, folder_budget, trace_budget
        self._steps = 0  # a run only grows, so what did not fit is not tried again
        for handler in logging.getLogger().handlers:
            if isinstance(handler, RotatingFileHandler) and Path(handler.baseFilename).parent == path:
                handler.maxBytes = _LOG_BYTES

    def write(self, documents: Documents) -> None:
        room, files = self._room(), dict[str, bytes]()
        for thinned in thinner_and_thinner(documents):
            if thinned.steps >= self._steps:
                files = self._compressed(thinned)
                if sum(map(len, files.values())) <= room:
                    break
        self._steps = thinned.steps
        for name, content in reversed((files or self._compressed(thinned)).items()):
            layout.replace_file(self._path / layout.compressed(name), content)

    def _compressed(self, thinned: Thinned) -> dict[str, bytes]:
        files = files_of(noted(thinned.documents, thinned.left_out, self._budget))
        return {name: gzip.compress(content, _LEVEL, mtime=0) for name, content in files.items()}

    def _room(self) -> int:
        manifest = _LEAST_MANIFEST + int(_MANIFEST_SHARE * self._trace_budget)
        least = {
            layout.CONFIG: 0,
            layout.MANIFEST: manifest,
            layout.LOG: _LOG_BYTES,
            f"{layout.LOG}.1": _LOG_BYTES,
        }
        others = sum(max(size, self._size(name)) for name, size in least.items())
        folders = 1 if layout.without_claim(self._path) == self._path else 2
        return self._budget - self._trace_budget - folders * layout.FOLDER_BYTES - others

    def _size(self, name: str) -> int:
        with contextlib.suppress(OSError):
            return (self._path / name).stat().st_size
        return 0
