"""Opens the file that ran under a path. That at the path may be a later build, or another host's."""

import contextlib
import os
import time
from collections.abc import Callable, Mapping
from typing import BinaryIO

from onlinetrace.files import fingerprint, open_regular

# For each of some paths that a rank has mapped: the file's fingerprint and another place for it, or None.
AskRanks = Callable[[list[str]], Mapping[str, tuple[int, str] | None]]


class FilesThatRan:
    """Make it when the job starts."""

    def __init__(self, ask_ranks: AskRanks) -> None:
        self._ask_ranks = ask_ranks
        self._mapped: dict[str, tuple[int, str] | None] = {}
        self._started = time.time_ns()

    def ask_about(self, paths: list[str]) -> None:
        self._mapped |= self._ask_ranks(paths)

    def open(self, path: str) -> BinaryIO:
        """A file that no rank has mapped, such as a closed plug-in or a script, must be older than the job."""
        if path not in self._mapped:
            if os.stat(path).st_ctime_ns <= self._started:
                return open_regular(path)
        elif mapped := self._mapped[path]:
            for place in path, mapped[1]:
                with contextlib.suppress(OSError):
                    file = open_regular(place)
                    if fingerprint(file) == mapped[0]:
                        return file
                    file.close()
        raise OSError("it is not known to be the file that ran")
