"""Loads the analysis while the ranks are in MPI_Init, where they mostly wait and so lose little to us."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module

# One at a time, so that a handshake or the end of the program waits for no more than one.
_LIBRARIES = ("numpy", "numpy.ma", "zmq", "pyarrow", "pyarrow.parquet")
# Parquet's module loads these if it can, with OpenSSL. We give it only files that are open.
_REMOTE_FILE_SYSTEMS = ("pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")


class Imports:
    """The front-end is forked, so `has_front_end` says whether its modules belong here too."""

    def __init__(self, has_front_end: Callable[[], bool]) -> None:
        self.cpu_before = 0.0  # before the latest import, during which MPI may start
        self._names = _names(has_front_end)

    def load_one(self) -> bool:
        """False if none was left."""
        self.cpu_before = time.process_time()
        name = next(self._names, None)
        if name:
            gc.disable()  # imports are a third quicker without collections
            import_module(name)
        else:
            _resume_collections()
        return name is not None

    def load_rest(self) -> None:
        gc.disable()
        for name in self._names:
            import_module(name)
        _resume_collections()


def _resume_collections() -> None:
    if not gc.isenabled():
        gc.freeze()  # what the imports made need never be scanned
        gc.enable()


def _names(has_front_end: Callable[[], bool]) -> Iterator[str]:
    sys.modules.update(dict.fromkeys(_REMOTE_FILE_SYSTEMS))  # type: ignore[arg-type]
    yield from _LIBRARIES
    yield "onlinetrace.agent.succession"
    from onlinetrace.online.features import FEATURES

    yield from (f"{feature}.leaf" for feature in FEATURES)
    if has_front_end():
        yield from (f"{feature}.root" for feature in FEATURES)
        yield from ("onlinetrace.online.controller", "onlinetrace.tree.root", "symbolic.debuginfo")
