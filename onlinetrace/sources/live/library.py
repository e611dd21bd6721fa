"""Where the recorder is installed."""

import ctypes
import sys
from functools import cache
from pathlib import Path


def recorder_path() -> Path:
    """The library that is preloaded into the application."""
    # An editable install has two folders: the sources, and what was built from them.
    paths = [Path(folder, "libonlinetrace.so") for folder in sys.modules["onlinetrace"].__path__]
    return max(paths, key=Path.exists)


@cache
def recorder() -> ctypes.PyDLL:
    """Loaded into this process, where it records nothing."""
    return ctypes.PyDLL(str(recorder_path()))
