"""Where the recorder is installed."""

import ctypes
from functools import cache
from pathlib import Path

from onlinetrace.files import built_file


def recorder_path() -> Path:
    """The library that is preloaded into the application."""
    return built_file("libonlinetrace.so")


@cache
def recorder() -> ctypes.PyDLL:
    """Loaded into this process, where it records nothing."""
    return ctypes.PyDLL(str(recorder_path()))
